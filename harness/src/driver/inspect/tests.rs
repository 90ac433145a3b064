use super::classify::kind_of;
use crate::protocol::UndoneKind;
use std::collections::HashMap;

struct Rows;

impl IntoIterator for Rows {
    type Item = u8;
    type IntoIter = std::iter::Once<u8>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(1)
    }
}

#[test]
fn undone_work_is_told_with_no_bound_on_its_type() {
    assert_eq!(kind_of(&Err::<Box<u8>, ()>(())), Some(UndoneKind::Error));
    assert_eq!(kind_of(&async {}), Some(UndoneKind::Future));
    assert_eq!(kind_of(&std::future::pending::<()>()), Some(UndoneKind::Future));
    assert_eq!(kind_of(&"a".chars()), Some(UndoneKind::Iterator));
    assert_eq!(kind_of(&Rows), Some(UndoneKind::Iterator));
    assert_eq!(kind_of(&|| 1), Some(UndoneKind::Closure));
    assert_eq!(
        kind_of::<Box<dyn FnMut(&str) -> usize + Send>>(&(Box::new(str::len) as _)),
        Some(UndoneKind::Closure)
    );
    assert_eq!(kind_of::<fn(&str) -> usize>(&(str::len as _)), Some(UndoneKind::Closure));
}

#[test]
fn ordinary_values_are_not() {
    assert_eq!(kind_of(&Ok::<Box<u8>, ()>(Box::new(1))), None);
    assert_eq!(kind_of(&Some(1)), None);
    assert_eq!(kind_of(&vec![|| 1]), None);
    assert_eq!(kind_of::<&[u8]>(&&[1][..]), None);
    assert_eq!(kind_of(&HashMap::<u8, u8>::new()), None);
    assert_eq!(kind_of(&()), None);
}
