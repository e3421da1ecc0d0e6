//! The text that one output is made from: a module, or several joined into one.

use super::{Workers, link};
use crate::fault::contain;
use crate::hash::{Key, key_of, key_of_bytes};
use crate::{Diagnostic, Options, backend};
use ranchero_frontend::Source;
use ranchero_ir::{Error, Function, FunctionHeader, Location, Module, Name, Result};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};

pub struct File {
    pub name: String,
    pub source: Source,
    /// By function. Every processor's output asks for them.
    keys: Vec<OnceLock<Key>>,
}

impl File {
    pub fn read(name: &str, text: Arc<String>, options: &Options) -> std::result::Result<Arc<File>, Diagnostic> {
        match contain(|| Source::read_shared(text.clone(), backend::family(options))) {
            Ok(source) => {
                let keys = vec![OnceLock::new(); source.module().functions.len()];
                Ok(Arc::new(File { name: name.to_owned(), source, keys }))
            }
            Err(error) => Err(Diagnostic::located(&error, name, &text)),
        }
    }

    fn key(&self, function: usize) -> Key {
        *self.keys[function].get_or_init(|| self.source.key(function))
    }
}

/// New names for a file's internal symbols, where another file has the same.
pub type Renames = FxHashMap<Name, Name>;

/// The files' modules as one. Its locations count through the files' texts, one after the other.
pub struct Joined {
    pub module: Module,
    /// For each function, its file and its index there.
    pub origins: Vec<(usize, usize)>,
    pub renames: Vec<Arc<Renames>>,
}

pub struct Program {
    files: Vec<Arc<File>>,
    joined: Option<Joined>,
}

/// One function's text. Two with the same key lower to the same function, apart from locations.
#[derive(Clone)]
pub struct FunctionText {
    file: Arc<File>,
    index: usize,
    renames: Option<Arc<Renames>>,
}

impl Program {
    pub fn new(mut files: Vec<Arc<File>>, options: &Options) -> std::result::Result<Program, Diagnostic> {
        files.extend(super::constructors::launchers(&files, options)?);
        let mut program = Program { files, joined: None };
        if program.files.len() != 1 {
            program.joined = Some(link::join(&program.files).map_err(|error| program.diagnose(&error))?);
        }
        Ok(program)
    }

    pub fn module(&self) -> &Module {
        self.joined.as_ref().map_or_else(|| self.files[0].source.module(), |joined| &joined.module)
    }

    /// The file's name, for messages about the whole.
    pub fn name(&self) -> &str {
        &self.files[0].name
    }

    /// Works out the keys in parallel, which a query that needs them cannot do.
    pub fn hash_functions(&self, workers: &Workers) {
        for file in &self.files {
            let functions = file.source.module().functions.iter().enumerate();
            let defined: Vec<_> = functions.filter(|(_, it)| it.symbol.is_defined).map(|(index, _)| index).collect();
            workers.map((), &defined, |(), &index| contain(|| Ok(file.key(index))).is_ok());
        }
    }

    pub fn function_text(&self, index: usize) -> FunctionText {
        let (file, index) = self.joined.as_ref().map_or((0, index), |joined| joined.origins[index]);
        let renames = self.joined.as_ref().map(|joined| joined.renames[file].clone());
        FunctionText { file: self.files[file].clone(), index, renames }
    }

    /// For an error that is located in the module. One at its very start is about no place in particular.
    pub fn diagnose(&self, error: &Error) -> Diagnostic {
        let mut offset = error.location.0 as usize;
        for file in &self.files {
            let text = file.source.text();
            if offset <= text.len() {
                let error = Error { location: Location(offset as u32), ..error.clone() };
                return Diagnostic::located(&error, &file.name, text);
            }
            offset -= text.len() + 1;
        }
        Diagnostic::new(&error.message)
    }

    /// For an error that is located in a function's text.
    pub fn diagnose_in(&self, function: usize, error: &Error) -> Diagnostic {
        let location = Location(self.module().functions[function].location.0.saturating_add(error.location.0));
        self.diagnose(&Error { location, ..error.clone() })
    }
}

impl FunctionText {
    fn header(&self) -> &FunctionHeader {
        &self.file.source.module().functions[self.index]
    }

    pub fn key(&self) -> Key {
        let names = self.header().references.iter().chain([&self.header().symbol.name]);
        let used: Vec<_> =
            self.renames.iter().flat_map(|all| names.clone().filter_map(|name| all.get_key_value(name))).collect();
        if used.is_empty() { self.file.key(self.index) } else { key_of(&(self.file.key(self.index), used)) }
    }

    pub fn name(&self) -> &str {
        &self.header().symbol.name
    }

    pub fn written(&self) -> &str {
        self.file.source.function_text(self.index)
    }

    /// Far quicker than the key, but only a hint that the function is as it was.
    pub fn spelling(&self) -> Key {
        key_of_bytes(self.written().as_bytes())
    }

    pub fn lower(&self) -> Result<Function> {
        let mut func = contain(|| self.file.source.lower(self.index))?;
        if let Some(renames) = &self.renames {
            for name in func.symbols.values_mut().map(|symbol| &mut symbol.name).chain([&mut func.name]) {
                link::rename(name, renames);
            }
        }
        Ok(func)
    }

    /// Whether it is this very text, and not only one with the same meaning.
    pub fn is(&self, other: &FunctionText) -> bool {
        Arc::ptr_eq(&self.file, &other.file)
    }
}

impl PartialEq for FunctionText {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && (self.is(other) && self.renames == other.renames || self.key() == other.key())
    }
}

impl Eq for FunctionText {}

/// Leaves the key out, so that it is worked out only where there is a rival to compare with.
impl std::hash::Hash for FunctionText {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.name(), &self.header().references).hash(state);
    }
}
