//! How a function is called. An aggregate is passed as its parts: the scalars and vectors in it.

use crate::Type;
use cranelift_entity::entity_impl;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SignatureId(u32);
entity_impl!(SignatureId, "sig");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CallingConvention {
    /// The default convention, `fastcc` and `coldcc`.
    #[default]
    Function,
    Kernel,
    /// `amdgpu_gfx`: a function that shaders call.
    Graphics,
    Vertex,
    Pixel,
    Geometry,
    Export,
    Local,
    Hull,
    Compute,
}

impl CallingConvention {
    /// Started by the hardware, not by a call.
    pub fn is_entry(self) -> bool {
        !matches!(self, CallingConvention::Function | CallingConvention::Graphics)
    }

    pub fn is_shader(self) -> bool {
        self.is_entry() && self != CallingConvention::Kernel
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub convention: CallingConvention,
    pub params: Vec<Param>,
    /// It has no parts when the function returns nothing.
    pub result: Param,
}

impl Signature {
    /// The parts of all parameters in order, each with its parameter.
    pub fn parts(&self) -> impl Iterator<Item = (&Param, Part)> {
        self.params.iter().flat_map(|param| param.parts.iter().map(move |&part| (param, part)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Param {
    pub parts: SmallVec<[Part; 1]>,
    /// The size and alignment in memory: of the pointee for `BYVAL` and `BYREF`, else of the parameter's type.
    pub size: u32,
    pub align: u32,
    /// The `align` attribute of a pointer, or 1.
    pub pointee_align: u32,
    pub flags: ParamFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub ty: Type,
    /// Where it lies within the parameter in memory.
    pub offset: u32,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ParamFlags: u16 {
        const ZEROEXT = 1;
        const SIGNEXT = 1 << 1;
        const INREG = 1 << 2;
        const BYVAL = 1 << 3;
        const BYREF = 1 << 4;
        const NOALIAS = 1 << 5;
        const READONLY = 1 << 6;
        const WRITEONLY = 1 << 7;
        /// A struct or array, even of one part.
        const AGGREGATE = 1 << 8;
    }
}
