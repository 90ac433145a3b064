//! Reads position-independent jump tables, whose entries are 32-bit offsets from the table's own address.

use super::decoder;
use crate::binary::Executable;
use iced_x86::Instruction;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

/// The jump tables of one function.
pub struct JumpTables<'a> {
    executable: &'a Executable,
    function: Range<u64>,
    /// The whole function in address order, once a table needs it.
    instructions: OnceCell<Vec<Instruction>>,
}

impl<'a> JumpTables<'a> {
    pub fn new(executable: &'a Executable, function: Range<u64>) -> Self {
        Self { executable, function, instructions: OnceCell::new() }
    }

    /// The address of every case, if the table is constant and has any.
    ///
    /// An enum's table has no bounds check, so it is read until the next one starts or an entry leads
    /// nowhere in the function. A case too many can cost a proof, but hides nothing.
    pub fn cases(&self, table: u64) -> Option<BTreeSet<u64>> {
        if !self.executable.is_constant(table) {
            return None;
        }
        let (entries, _) = self.executable.bytes(table).as_chunks::<4>();
        let room = (self.next_data_after(table) - table).div_ceil(4);
        let mut cases = BTreeSet::new();
        for (entry, address) in entries.iter().take(room as usize).zip((table..).step_by(4)) {
            let offset = i32::from_le_bytes(*entry).into();
            if address > table && self.starts_another_table(address, offset) {
                break;
            }
            let case = table.wrapping_add_signed(offset);
            // A case that cannot happen may point just past the function.
            if case == self.function.end {
                continue;
            }
            if !self.starts_instruction(case) && !self.executable.is_cold_part(case) {
                break;
            }
            cases.insert(case);
        }
        (!cases.is_empty()).then_some(cases)
    }

    /// The lowest address above the table that the function refers to.
    fn next_data_after(&self, table: u64) -> u64 {
        let references = self.instructions().iter().filter(|it| it.is_ip_rel_memory_operand());
        let addresses = references.map(Instruction::ip_rel_memory_address);
        addresses.filter(|&address| address > table).min().unwrap_or(u64::MAX)
    }

    /// Whether the entry at `address` is the first of a table of the function that it then leads into.
    fn starts_another_table(&self, address: u64, offset: i64) -> bool {
        let first_case = address.wrapping_add_signed(offset);
        if self.function.contains(&first_case) {
            return false;
        }
        let Some(other) = self.executable.function_at(first_case) else { return false };
        let is_own_part = self.executable.is_cold_part(first_case);
        !is_own_part && Self::new(self.executable, other).next_data_after(address - 1) == address
    }

    fn starts_instruction(&self, address: u64) -> bool {
        self.instructions().binary_search_by_key(&address, Instruction::ip).is_ok()
    }

    fn instructions(&self) -> &[Instruction] {
        self.instructions.get_or_init(|| {
            let all = decoder(self.executable, self.function.start).into_iter();
            all.take_while(|instruction| instruction.ip() < self.function.end).collect()
        })
    }
}
