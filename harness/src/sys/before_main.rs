//! Constructors: functions that the system's loader calls before `main`.

/// Has `$function` called when the executable or library that holds this item is loaded.
#[macro_export]
macro_rules! before_main {
    ($function:expr) => {
        const _: () = {
            extern "C" fn __zeroalloc_construct() {
                ($function)();
            }
            #[used]
            #[cfg_attr(target_vendor = "apple", link_section = "__DATA,__mod_init_func")]
            #[cfg_attr(windows, link_section = ".CRT$XCU")]
            #[cfg_attr(not(any(target_vendor = "apple", windows)), link_section = ".init_array")]
            static __ZEROALLOC_CONSTRUCTOR: extern "C" fn() = __zeroalloc_construct;
        };
    };
}
