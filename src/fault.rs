//! Turns a panic into an internal error, so that it is reported like any other and stops nothing else.

use ranchero_ir::{Error, Location, Result};
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
    static PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Keeps the process's panic hook from printing the faults that become diagnostics, unless `RUST_BACKTRACE` is set.
pub fn silence_contained_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        PLACE.set(info.location().map(ToString::to_string));
        if !IS_CONTAINED.get() || std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
            usual(info);
        }
    }));
}

pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let was_contained = IS_CONTAINED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(was_contained);
    result.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        let place = PLACE.take().map(|place| format!(" at {place}")).unwrap_or_default();
        Err(Error::internal(Location::default(), format!("{}{place}", text.unwrap_or("a panic"))))
    })
}
