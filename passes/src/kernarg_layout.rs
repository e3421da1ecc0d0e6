//! Where a kernel's arguments lie in memory, under every ABI of both families.
//!
//! An argument lies there as its own type, not as the registers that hold it. Alignment counts from the
//! first explicit argument, whatever header comes before it.

use ranchero_ir::{Param, ParamFlags, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernargAbi {
    /// The bytes before the first explicit argument.
    pub header_bytes: u32,
    pub implicit_align: u32,
    /// The layout of LLVM 4 to 6: `i8`, `i16` and `half` take 32 bits, and a `half` is a `float`.
    pub is_widened: bool,
}

impl KernargAbi {
    pub const AMDHSA: Self = KernargAbi { header_bytes: 0, implicit_align: 8, is_widened: false };
    /// `mesa3d` and `amdpal` on GCN.
    pub const HEADERLESS: Self = KernargAbi { header_bytes: 0, implicit_align: 4, is_widened: false };
    /// R600 and the bare `amdgcn--`: the group count, global size and local size come first.
    pub const WITH_GRID_HEADER: Self = KernargAbi { header_bytes: 36, implicit_align: 4, is_widened: false };

    /// The widened variant, which `amdhsa` never had.
    pub fn widened(self, is_widened: bool) -> Self {
        KernargAbi { is_widened: is_widened && self != KernargAbi::AMDHSA, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernarg {
    /// From the start of the segment, header included.
    pub offset: u32,
    pub size: u32,
    /// The type in memory, where it is not the parameter's.
    pub widened_type: Option<Type>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernargLayout {
    /// One for each parameter.
    pub arguments: Vec<Kernarg>,
    /// Where the last explicit argument ends, and where the implicit ones begin.
    pub explicit_end: u32,
    pub implicit_offset: u32,
    /// The greatest alignment of an explicit argument.
    pub align: u32,
}

impl KernargLayout {
    pub fn new(params: &[Param], abi: KernargAbi) -> Self {
        let (mut end, mut greatest_align) = (0u32, 1);
        let align_up = |offset: u32, align: u32| offset.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        let place = |param: &Param| {
            let widened_type = widened_type(param).filter(|_| abi.is_widened);
            let (size, align) = if widened_type.is_some() { (4, 4) } else { (param.size, param.align.max(1)) };
            let offset = align_up(end, align);
            end = offset.saturating_add(size);
            greatest_align = greatest_align.max(align);
            Kernarg { offset: offset.saturating_add(abi.header_bytes), size, widened_type }
        };
        let arguments = params.iter().map(place).collect();
        KernargLayout {
            arguments,
            explicit_end: end.saturating_add(abi.header_bytes),
            implicit_offset: align_up(end, abi.implicit_align).saturating_add(abi.header_bytes),
            align: greatest_align,
        }
    }
}

fn widened_type(param: &Param) -> Option<Type> {
    match param.parts.first().filter(|_| !param.flags.contains(ParamFlags::AGGREGATE))?.ty {
        Type::I8 | Type::I16 => Some(Type::I32),
        Type::F16 => Some(Type::F32),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ranchero_ir::Part;

    fn offsets(types: &[Type], abi: KernargAbi) -> Vec<u32> {
        let param = |&ty: &Type| {
            let size = ty.bytes().next_power_of_two();
            Param { parts: [Part { ty, offset: 0 }].into(), size, align: size, ..Param::default() }
        };
        let layout = KernargLayout::new(&types.iter().map(param).collect::<Vec<_>>(), abi);
        layout.arguments.iter().map(|argument| argument.offset).chain([layout.implicit_offset]).collect()
    }

    #[test]
    fn narrow_arguments_are_widened_everywhere_but_on_amdhsa() {
        let types = [Type::I8, Type::I8, Type::I16, Type::F16, Type::I32];
        assert_eq!(offsets(&types, KernargAbi::WITH_GRID_HEADER), [36, 37, 38, 40, 44, 48]);
        assert_eq!(offsets(&types, KernargAbi::WITH_GRID_HEADER.widened(true)), [36, 40, 44, 48, 52, 56]);
        assert_eq!(offsets(&types, KernargAbi::HEADERLESS.widened(true)), [0, 4, 8, 12, 16, 20]);
        assert_eq!(offsets(&types, KernargAbi::AMDHSA.widened(true)), [0, 1, 2, 4, 8, 16]);
    }

    #[test]
    fn alignment_counts_from_the_first_explicit_argument() {
        let types = [Type::I32, Type::I64, Type::F32.vector(3), Type::I8];
        assert_eq!(offsets(&types, KernargAbi::WITH_GRID_HEADER), [36, 44, 52, 68, 72]);
    }
}
