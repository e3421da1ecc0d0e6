//! `llvm.r600.*`, and the two families of getters for the attributes of OpenCL images.

use super::gcn::dimension;
use super::{Action, Call, Row, named, one};
use crate::Family;
use crate::lower::{Lowerer, Parts};
use ranchero_ir::{Access, AccessFlags, AddressSpace, Flags, Op, Result, Type};

pub fn row(name: &str) -> Option<Row> {
    let op = |pattern, op| Some((pattern, Action::Op(op)));
    let pattern = match name {
        "r600.implicitarg.ptr" => return op("p=", Op::IMPLICIT_ARG_POINTER),
        "r600.group.barrier" => return op("=", Op::BARRIER),
        "r600.recipsqrt.ieee" => return op("S=S", Op::NATIVE_RSQ),
        "r600.recipsqrt.clamped" => return op("S=S", Op::RSQ_CLAMP),
        "OpenCL.sampler.get.resource.id" => return Some(("i=x", Action::OpWith(Op::GET_OPENCL_FIELD, 6))),
        "r600.dot4" => "f=qq",
        "r600.cube" => "q=q",
        "r600.kill" => "=f",
        "r600.store.swizzle" => "=qi#i#",
        "r600.store.stream.output" => "=qi#i#i#",
        "r600.rat.store.typed" => "=rri#",
        "r600.read.image.attribute" => "i=xi#",
        "r600.tex" | "r600.texc" | "r600.txl" | "r600.txlc" | "r600.txb" | "r600.txbc" | "r600.ddx" | "r600.ddy" => {
            "q=qi#i#i#i#i#i#i#i#i#"
        }
        "r600.txf" | "r600.txq" => "q=xi#i#i#i#i#i#i#i#i#",
        _ => return by_last_word(name),
    };
    named(name, pattern)
}

/// The families whose names end with a dimension.
fn by_last_word(name: &str) -> Option<Row> {
    let launch = |op| ("i=", Action::OpWith(op, dimension(name)));
    let attribute = |number| ("i=p", Action::OpWith(Op::GET_IMAGE_ATTRIBUTE, number));
    Some(match name.rsplit_once('.')? {
        ("r600.read.tidig", "x" | "y" | "z") => launch(Op::WORKITEM_ID),
        ("r600.read.tgid", "x" | "y" | "z") => launch(Op::WORKGROUP_ID),
        ("r600.read.ngroups" | "r600.read.global.size" | "r600.read.local.size", "x" | "y" | "z") => {
            ("i=", Action::Expand(launch_size))
        }
        ("AMDGPU.get.image.width", "2d" | "3d") => attribute(0),
        ("AMDGPU.get.image.height", "2d" | "3d") => attribute(1),
        ("AMDGPU.get.image.depth", "2d" | "3d") => attribute(2),
        ("AMDGPU.get.image.channel.data.type", "2d" | "3d") => attribute(3),
        ("AMDGPU.get.image.channel.order", "2d" | "3d") => attribute(4),
        ("OpenCL.image.get.size", "2d" | "3d") => {
            ("iii=p", Action::Expand(|lowerer, call| fields(lowerer, call, 0..3)))
        }
        ("OpenCL.image.get.format", "2d" | "3d") => {
            ("ii=p", Action::Expand(|lowerer, call| fields(lowerer, call, 3..5)))
        }
        ("OpenCL.image.get.resource.id", "2d" | "3d") => ("i=p", Action::OpWith(Op::GET_OPENCL_FIELD, 5)),
        _ => return None,
    })
}

/// The counts of groups, the global size and the group's size lie in front of the arguments, in that order.
fn launch_size(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let space = if lowerer.source.dialect.family == Family::R600 { AddressSpace(7) } else { AddressSpace::CONSTANT };
    let triple = u32::from(call.name.contains("global")) + 2 * u32::from(call.name.contains("local"));
    let ty = lowerer.source.dialect.pointer(space);
    let base = lowerer.build().op(Op::KERNARG_POINTER, ty, &[]);
    let address = lowerer.add_constant(base, (12 * triple + 4 * dimension(call.name)).into(), Flags::INBOUNDS);
    let access = Access { flags: AccessFlags::INVARIANT | AccessFlags::DEREFERENCEABLE, ..Access::new(space, 4, 4) };
    one(lowerer.build().memory(Op::LOAD, Type::I32, &[address], access))
}

fn fields(lowerer: &mut Lowerer, call: &Call, fields: std::ops::Range<u32>) -> Result<Parts> {
    let mut builder = lowerer.build();
    let read = |field| {
        let field = builder.i32(field);
        builder.op(Op::GET_OPENCL_FIELD, Type::I32, &[call.args[0], field])
    };
    Ok(fields.map(read).collect())
}
