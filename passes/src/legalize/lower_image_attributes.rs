//! An OpenCL image's size and format are kernel arguments that the source does not show. This pass replaces their
//! getters by reads of those arguments. It runs after inlining, when each getter's image is a parameter.
//!
//! There are two layouts. `llvm.AMDGPU.get.image.*` finds five dwords for each image among the implicit arguments.
//! `llvm.OpenCL.image.get.*` finds them right after the image itself.

use crate::edit::{mentions, offset_address};
use crate::target::Target;
use ranchero_ir::{
    Access, AccessFlags, ArgumentInfo, Builder, Error, Function, Op, Param, ParamFlags, Part, Result, Rewrite, Type,
    Value,
};

const ATTRIBUTES: u32 = 5;
/// The dimensions and the global offset come before the images' attributes.
const FIRST_IMPLICIT_DWORD: u32 = 4;
const IMAGE_RESOURCE_FIELD: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Image { is_written: bool },
    Sampler,
    Other,
}

impl Kind {
    fn of(argument: &ArgumentInfo) -> Kind {
        let pointee = argument.pointee_name.as_deref().and_then(|name| name.strip_prefix("opencl."));
        let is_named = |prefix: &str| {
            pointee.into_iter().chain(argument.type_name.as_deref()).any(|name| name.starts_with(prefix))
        };
        if ["image2d_t", "image3d_t", "image2d_ro_t", "image3d_ro_t", "image2d_wo_t", "image3d_wo_t"]
            .into_iter()
            .any(is_named)
        {
            Kind::Image { is_written: argument.access.as_deref() == Some("write_only") }
        } else if is_named("sampler_t") {
            Kind::Sampler
        } else {
            Kind::Other
        }
    }

    fn is_image(self) -> bool {
        matches!(self, Kind::Image { .. })
    }
}

/// `arguments` describes the function's parameters. It runs before the parameters are laid out.
pub fn lower_image_attributes(func: &mut Function, arguments: &[ArgumentInfo], target: &dyn Target) -> Result<()> {
    let is_getter = |op| matches!(op, Op::GET_IMAGE_ATTRIBUTE | Op::R600_READ_IMAGE_ATTRIBUTE | Op::GET_OPENCL_FIELD);
    if !mentions(func, |inst| is_getter(inst.op)) {
        return Ok(());
    }
    let kind_of_param = |index: usize| arguments.get(index).map_or(Kind::Other, Kind::of);
    let params = func.signature.params.iter().enumerate();
    let mut kinds: Vec<Kind> =
        params.flat_map(|(index, param)| param.parts.iter().map(move |_| kind_of_param(index))).collect();
    if func.insts().any(|value| func[value].op == Op::GET_OPENCL_FIELD) {
        add_attribute_parameters(func, &mut kinds);
    }
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        if !is_getter(inst.op) {
            return Ok(Rewrite::Keep);
        }
        let (op, field) = (inst.op, b.func[inst.args[1]].imm as u32);
        let number = b.func.as_constant(inst.args[0]).filter(|_| op == Op::R600_READ_IMAGE_ATTRIBUTE);
        let part = parameter_behind(b.func, inst.args[0]);
        let count_before = |part: usize, is_counted: &dyn Fn(Kind) -> bool| {
            kinds[..part].iter().filter(|&&kind| is_counted(kind)).count() as u32
        };
        let is_in_line = op == Op::GET_OPENCL_FIELD;
        Ok(Rewrite::Replace(match (part.map(|part| (part, kinds[part])), number) {
            _ if !is_in_line && field >= ATTRIBUTES => {
                return Err(Error::new(b.location, "an image has five attributes"));
            }
            (_, Some(number)) if number < 1 << 16 => read_implicit(b, number as u32, field, target),
            (Some((part, Kind::Image { .. })), _) if !is_in_line => {
                read_implicit(b, count_before(part, &Kind::is_image), field, target)
            }
            (Some((part, Kind::Image { .. })), _) if field < ATTRIBUTES => {
                b.with_imm(Op::PARAM, Type::I32, &[], part as u64 + 1 + u64::from(field))
            }
            (Some((part, kind)), _)
                if is_in_line
                    && field >= ATTRIBUTES
                    && kind != Kind::Other
                    && kind.is_image() == (field == IMAGE_RESOURCE_FIELD) =>
            {
                b.i32(count_before(part, &|other| other == kind))
            }
            _ => {
                return Err(Error::new(
                    b.location,
                    "this getter needs an image or sampler that is an argument of the kernel",
                ));
            }
        }))
    })
}

fn parameter_behind(func: &Function, mut value: Value) -> Option<usize> {
    while matches!(func[value].op, Op::BITCAST | Op::ADDRSPACECAST | Op::PHI) && func[value].args.len() == 1 {
        value = func[value].args[0];
    }
    (func[value].op == Op::PARAM).then_some(func[value].imm as usize)
}

/// Puts a parameter of five dwords after each image. `kinds` has one entry for each part, before and after.
fn add_attribute_parameters(func: &mut Function, kinds: &mut Vec<Kind>) {
    let attributes = Param {
        parts: (0..ATTRIBUTES).map(|index| Part { ty: Type::I32, offset: 4 * index }).collect(),
        size: 4 * ATTRIBUTES,
        align: 4,
        pointee_align: 1,
        flags: ParamFlags::AGGREGATE,
    };
    let (mut old_kinds, mut new_numbers) = (std::mem::take(kinds).into_iter(), Vec::new());
    for param in std::mem::take(&mut func.signature.params) {
        let first = kinds.len();
        kinds.extend(old_kinds.by_ref().take(param.parts.len()));
        new_numbers.extend(first as u64..kinds.len() as u64);
        func.signature.params.push(param);
        if kinds.get(first).is_some_and(|kind| kind.is_image()) {
            kinds.extend([Kind::Other; ATTRIBUTES as usize]);
            func.signature.params.push(attributes.clone());
        }
    }
    func.values
        .values_mut()
        .filter(|inst| inst.op == Op::PARAM)
        .for_each(|param| param.imm = new_numbers[param.imm as usize]);
}

fn read_implicit(b: &mut Builder, image: u32, attribute: u32, target: &dyn Target) -> Value {
    let ty = target.kernarg_pointer_type();
    let implicit = b.op(Op::IMPLICIT_ARG_POINTER, ty, &[]);
    let address = offset_address(b, implicit, 4 * (FIRST_IMPLICIT_DWORD + ATTRIBUTES * image + attribute));
    b.memory(
        Op::LOAD,
        Type::I32,
        &[address],
        Access { flags: AccessFlags::INVARIANT, ..Access::new(ty.address_space(), 4, 4) },
    )
}
