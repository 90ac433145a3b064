//! Gathers the stacks of all processes of one program, so that each is given its names only once.
//!
//! Every process loads its files at other addresses. Here each file has one place, which no process uses.

use std::collections::HashMap;
use std::ops::Range;
use zeroalloc_harness::protocol::{Module, Origin, Trace, TracedSite};

/// Where the first file goes, and how far apart they are.
const FIRST_PLACE: u64 = 1 << 60;
const SPACING: u64 = 1 << 48;

/// The sites of one executable, over all its processes.
#[derive(Default)]
pub struct ProgramTrace {
    pub trace: Trace,
    /// The driver functions that its device sites refer to.
    pub apis: Vec<String>,
    /// Where the watched functions' windows are in the executable's file, once a stack needs them.
    pub windows: Option<Vec<Range<u64>>>,
    index_of: HashMap<(Vec<u64>, bool, Origin), usize>,
}

impl ProgramTrace {
    /// The same files and sites, without their figures.
    pub fn outline(&self) -> Self {
        Self {
            trace: Trace { modules: self.trace.modules.clone(), ..Trace::default() },
            apis: self.apis.clone(),
            windows: self.windows.clone(),
            index_of: self.index_of.clone(),
        }
    }

    /// An address in the executable's file for each of its frames in the stacks that allocate in a call.
    pub fn calls_in_executable(&self) -> Vec<u64> {
        let Some(executable) = self.executable() else { return Vec::new() };
        let addresses = self.allocating_sites().flat_map(|site| &site.stack);
        let own = addresses.filter(|address| (executable.start..executable.end).contains(address));
        own.map(|return_address| return_address - executable.bias - 1).collect()
    }

    pub fn allocating_sites(&self) -> impl Iterator<Item = &TracedSite> {
        self.trace.sites.iter().filter(|site| !matches!(site.origin, Origin::Free(_)))
    }

    fn executable(&self) -> Option<&Module> {
        self.trace.modules.iter().find(|module| module.path.is_empty())
    }

    /// What to subtract from an address here to get the one in the module's file.
    fn bias_of(&mut self, module: &Module) -> u64 {
        let known = &mut self.trace.modules;
        if let Some(placed) = known.iter().find(|placed| placed.path == module.path) {
            return placed.bias;
        }
        let bias = FIRST_PLACE + known.len() as u64 * SPACING;
        let moved = |address: u64| address - module.bias + bias;
        known.push(Module {
            path: module.path.clone(),
            bias,
            start: moved(module.start),
            end: moved(module.end),
        });
        bias
    }

    /// Which line of a test made a call is no part of a site, so the stack ends at its outermost window.
    fn cut(&self, stack: &mut Vec<u64>) {
        let Some(executable) = self.executable() else {
            return;
        };
        let is_in_window = |address: &u64| {
            self.windows
                .iter()
                .flatten()
                .any(|window| window.contains(&address.wrapping_sub(executable.bias + 1)))
        };
        if let Some(outermost) = stack.iter().rposition(is_in_window) {
            stack.truncate(outermost + 1);
        }
    }

    fn site(&mut self, mut stack: Vec<u64>, on_caller: bool, origin: Origin) -> usize {
        self.cut(&mut stack);
        let sites = &mut self.trace.sites;
        *self.index_of.entry((stack, on_caller, origin)).or_insert_with_key(|(stack, ..)| {
            sites.push(TracedSite { stack: stack.clone(), on_caller, origin, ..TracedSite::unused() });
            sites.len() - 1
        })
    }
}

/// The stacks of one process, as its journal gives them.
#[derive(Default)]
pub struct ProcessStacks {
    /// Each list of loaded files so far.
    loads: Vec<Vec<Module>>,
    /// Each stack, with how many lists had been given by then.
    stacks: Vec<(Vec<u64>, usize)>,
    /// The program's index for each of the process's driver functions.
    apis: Vec<u64>,
    sites: HashMap<(u64, bool, Origin), usize>,
}

impl ProcessStacks {
    pub fn load(&mut self, modules: Vec<Module>) {
        self.loads.push(modules);
    }

    /// Returns the stack's number.
    pub fn add(&mut self, addresses: Vec<u64>) -> u64 {
        self.stacks.push((addresses, self.loads.len()));
        self.stacks.len() as u64 - 1
    }

    pub fn add_api(&mut self, name: String, program: &mut ProgramTrace) {
        let index = program.apis.iter().position(|known| *known == name).unwrap_or_else(|| {
            program.apis.push(name);
            program.apis.len() - 1
        });
        self.apis.push(index as u64);
    }

    /// The index of the program's site for the stack with this number.
    pub fn site(
        &mut self,
        stack: u64,
        on_caller: bool,
        mut origin: Origin,
        program: &mut ProgramTrace,
    ) -> usize {
        if let Origin::Device(event) = &mut origin {
            event.api = self.apis.get(event.api as usize).copied().unwrap_or(u64::MAX);
        }
        *self.sites.entry((stack, on_caller, origin)).or_insert_with(|| {
            let (addresses, loads) = self.stacks.get(stack as usize).cloned().unwrap_or_default();
            let modules = self.loads[..loads].last().map_or(&[][..], Vec::as_slice);
            let mut moved = Vec::new();
            for address in addresses {
                let module = modules.iter().find(|module| (module.start..module.end).contains(&address));
                moved.push(module.map_or(address, |module| address - module.bias + program.bias_of(module)));
            }
            program.site(moved, on_caller, origin)
        })
    }
}
