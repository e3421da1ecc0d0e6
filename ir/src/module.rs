//! A module without its functions' bodies: the target, the variables, and each function's header.

use crate::{AddressSpace, Location, Signature};
use std::sync::Arc;

pub type Name = Arc<str>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub triple: Option<String>,
    /// From the `amdhsa_code_object_version` flag, as 4, 5 or 6.
    pub code_object_version: Option<u32>,
    pub opencl_version: Option<(u32, u32)>,
    pub printf_formats: Vec<String>,
    pub variables: Vec<Variable>,
    /// Definitions and declarations in the text's order, without the intrinsics.
    pub functions: Vec<FunctionHeader>,
    pub aliases: Vec<Alias>,
    /// `llvm.global_ctors` and `llvm.global_dtors`: each function with its priority, the lowest first.
    pub constructors: Vec<(u32, Name)>,
    pub destructors: Vec<(u32, Name)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Linkage {
    #[default]
    External,
    /// `weak`, `linkonce`, their `_odr` forms, `common` and `extern_weak`.
    Weak,
    Internal,
    Private,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

/// A function or variable, as code that refers to it sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub name: Name,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub space: AddressSpace,
    pub align: u32,
    pub is_function: bool,
    pub is_defined: bool,
    pub is_constant: bool,
    /// No other code object can supply it, so its address is a fixed distance from the code.
    pub is_dso_local: bool,
}

impl Symbol {
    /// A constant in global memory that something else defines.
    pub fn external(name: Name) -> Symbol {
        Symbol {
            name,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            space: AddressSpace::GLOBAL,
            align: 1,
            is_function: false,
            is_defined: false,
            is_constant: true,
            is_dso_local: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub symbol: Symbol,
    pub size: u64,
    pub initializer: Initializer,
    pub section: Option<String>,
    pub comdat: Option<Name>,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Initializer {
    /// A declaration, or `undef`.
    None,
    Zero,
    Data {
        bytes: Vec<u8>,
        addresses: Vec<AddressInData>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressInData {
    pub offset: u64,
    pub bytes: u8,
    pub symbol: Name,
    pub addend: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    pub symbol: Symbol,
    pub target: Name,
    pub offset: i64,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionHeader {
    pub symbol: Symbol,
    pub signature: Signature,
    pub attributes: Attributes,
    /// One for each parameter of a kernel.
    pub arguments: Vec<ArgumentInfo>,
    pub comdat: Option<Name>,
    /// Every global name in the body, intrinsics too, once each and in order of appearance.
    pub references: Vec<Name>,
    pub has_indirect_call: bool,
    /// It is used other than as the callee of a call.
    pub is_address_taken: bool,
    /// Where its text begins in the module's.
    pub location: Location,
}

/// What the runtime is told about a kernel's argument, from its name and the `kernel_arg_*` metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ArgumentInfo {
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub base_type_name: Option<String>,
    pub access: Option<String>,
    pub qualifiers: Option<String>,
    /// The name of the struct that a typed pointer points to, such as `opencl.image2d_t`.
    pub pointee_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub float_mode: FloatMode,
    pub is_noinline: bool,
    pub is_always_inline: bool,
    pub is_norecurse: bool,
    pub is_optnone: bool,
    /// `amdgpu-flat-work-group-size`: the least and the most work-items in a group.
    pub work_group_size: Option<(u32, u32)>,
    pub required_work_group_size: Option<[u32; 3]>,
    pub work_group_size_hint: Option<[u32; 3]>,
    pub vector_type_hint: Option<String>,
    /// The string attributes, sorted by key. A bare one has an empty value.
    pub strings: Arc<[(String, String)]>,
}

impl Attributes {
    pub fn get(&self, key: &str) -> Option<&str> {
        let index = self.strings.binary_search_by(|(other, _)| other.as_str().cmp(key)).ok()?;
        Some(&self.strings[index].1)
    }
}

/// Whether denormal operands and results become zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub flush_f32: bool,
    pub flush_f16_f64: bool,
}

impl Module {
    /// Every function, variable and alias, with its place in the text.
    pub fn symbols(&self) -> impl Iterator<Item = (&Symbol, Location)> {
        let functions = self.functions.iter().map(|it| (&it.symbol, it.location));
        let variables = self.variables.iter().map(|it| (&it.symbol, it.location));
        functions.chain(variables).chain(self.aliases.iter().map(|it| (&it.symbol, it.location)))
    }
}
