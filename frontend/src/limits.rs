//! What the front end refuses as too large. Each limit is far above real use, and bounds its time, memory or stack.

/// Locations are 32-bit offsets.
pub const MAX_TEXT_BYTES: usize = 1 << 31;
/// Of types, of constants, and of chains of aliases.
pub const MAX_NESTING: u32 = 128;
/// The scalars and vectors in a struct or array that is used as a value.
pub const MAX_AGGREGATE_PARTS: u64 = 1 << 14;
/// Of any type.
pub const MAX_TYPE_BYTES: u64 = 1 << 48;
/// Of a variable that has an initialiser other than zero or `undef`.
pub const MAX_INITIALIZED_BYTES: u64 = 1 << 28;
/// Of one `alloca`, and of one argument.
pub const MAX_STACK_BYTES: u64 = 1 << 30;
/// The operations that one function may become.
pub const MAX_FUNCTION_VALUES: usize = 1 << 23;
/// Of a variable or a function, since the object is padded to it.
pub const MAX_SYMBOL_ALIGNMENT: u32 = 1 << 20;
