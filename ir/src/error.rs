//! Located errors: what the compiler says about input that it cannot compile.

/// A byte offset into the text at hand: the function's own text for an instruction, so that moving a
/// function changes nothing in it, and the module's text for everything else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Error {
    pub location: Location,
    pub message: String,
    /// The compiler is at fault, not the input.
    pub is_internal: bool,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub fn new(location: Location, message: impl Into<String>) -> Self {
        Error { location, message: message.into(), is_internal: false }
    }

    #[cold]
    pub fn internal(location: Location, message: impl Into<String>) -> Self {
        Error { is_internal: true, ..Error::new(location, message) }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
