//! What a written address space means, and how wide its pointers are.

use ranchero_ir::{AddressSpace, Type};

/// Decides how wide pointers are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Family {
    #[default]
    Gcn,
    R600,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Numbering {
    #[default]
    Current,
    /// Up to LLVM 6: private is 0, constant 2, flat 4 and region 5.
    PrivateIsZero,
    /// LLVM 6's `amdgiz` environment: as today, with constant and region swapped.
    ConstantIsTwo,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Dialect {
    pub family: Family,
    numbering: Numbering,
}

impl Dialect {
    pub fn new(family: Option<Family>, triple: Option<&str>, data_layout: Option<&str>) -> Self {
        let is_r600 = triple.is_some_and(|triple| triple.starts_with("r600"));
        let family = family.unwrap_or(if is_r600 { Family::R600 } else { Family::Gcn });
        let has = |entry: &str| data_layout.is_some_and(|layout| layout.split('-').any(|other| other == entry));
        let numbering = if has("A5") {
            if has("p2:64:64") && has("p4:32:32") { Numbering::ConstantIsTwo } else { Numbering::Current }
        } else if has("p:32:32") && (has("p2:64:64") || (family == Family::R600 && has("n32:64"))) {
            Numbering::PrivateIsZero
        } else {
            Numbering::Current
        };
        Dialect { family, numbering }
    }

    pub fn space(self, written: u32) -> AddressSpace {
        match (self.numbering, written) {
            (Numbering::PrivateIsZero, 0) => AddressSpace::PRIVATE,
            (Numbering::PrivateIsZero | Numbering::ConstantIsTwo, 2) => AddressSpace::CONSTANT,
            (Numbering::PrivateIsZero, 4) => AddressSpace::FLAT,
            (Numbering::PrivateIsZero, 5) | (Numbering::ConstantIsTwo, 4) => AddressSpace::REGION,
            _ if written <= AddressSpace::MAX.0.into() => AddressSpace(written as u8),
            // As in LLVM, a space that means nothing to the GPU is global memory.
            _ => AddressSpace::GLOBAL,
        }
    }

    /// The space of a pointer, variable or `alloca` that names none.
    pub fn default_space(self) -> AddressSpace {
        if self.numbering == Numbering::PrivateIsZero { AddressSpace::PRIVATE } else { AddressSpace::FLAT }
    }

    pub fn pointer(self, space: AddressSpace) -> Type {
        let bits = match (self.family, space.0) {
            (Family::R600, _) | (_, 2 | 3 | 5 | 6) => 32,
            (_, 7) => 160,
            (_, 8) => 128,
            (_, 9) => 192,
            _ => 64,
        };
        Type::pointer(space, bits)
    }
}
