//! The image intrinsics. Those of LLVM 6, which name no dimension and take their address as one vector,
//! are upgraded to the ones that do.

use super::buffers::atomic_op;
use super::{Action, Call, Row};
use crate::lower::{Lowerer, Parts};
use crate::syntax::fail;
use ranchero_ir::{Access, AccessFlags, AddressSpace, Args, Op, Result, Type, Value};

const PREFIX: &str = "amdgcn.image.";

struct Dimension {
    name: &'static str,
    coordinates: usize,
    gradients: usize,
    is_array: bool,
}

const DIMENSIONS: [Dimension; 8] = [
    Dimension { name: "1d", coordinates: 1, gradients: 2, is_array: false },
    Dimension { name: "2d", coordinates: 2, gradients: 4, is_array: false },
    Dimension { name: "3d", coordinates: 3, gradients: 6, is_array: false },
    Dimension { name: "2dmsaa", coordinates: 3, gradients: 0, is_array: false },
    Dimension { name: "1darray", coordinates: 2, gradients: 2, is_array: true },
    Dimension { name: "2darray", coordinates: 3, gradients: 4, is_array: true },
    Dimension { name: "cube", coordinates: 3, gradients: 4, is_array: true },
    Dimension { name: "2darraymsaa", coordinates: 4, gradients: 0, is_array: true },
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load,
    Store,
    Atomic,
    CompareSwap,
    Size,
    Sample,
}

/// An operation's name without its dimension, such as `sample.c.lz`.
#[derive(Clone, Copy)]
struct Operation<'n> {
    name: &'n str,
    kind: Kind,
}

impl<'n> Operation<'n> {
    fn parse(name: &'n str) -> Option<Self> {
        const SAMPLING: [&str; 6] = ["", ".cl", ".l", ".b", ".b.cl", ".lz"];
        const GRADIENTS: [&str; 4] = [".d", ".d.cl", ".cd", ".cd.cl"];
        let middle = |rest: &'n str| {
            let rest = rest.strip_suffix(".o").unwrap_or(rest);
            rest.strip_prefix(".c").filter(|rest| rest.is_empty() || rest.starts_with('.')).unwrap_or(rest)
        };
        let (sample, gather) = (name.strip_prefix("sample").map(middle), name.strip_prefix("gather4").map(middle));
        let kind = match name {
            "load" | "load.mip" => Kind::Load,
            "store" | "store.mip" => Kind::Store,
            "getresinfo" => Kind::Size,
            "getlod" => Kind::Sample,
            "atomic.cmpswap" => Kind::CompareSwap,
            _ if sample.or(gather).is_some_and(|rest| SAMPLING.contains(&rest)) => Kind::Sample,
            _ if sample.is_some_and(|rest| GRADIENTS.contains(&rest)) => Kind::Sample,
            _ if name.rsplit_once('.')?.0 == "atomic" && atomic_op(name).is_some() => Kind::Atomic,
            _ => return None,
        };
        Some(Operation { name, kind })
    }

    fn has(self, modifier: &str) -> bool {
        self.name.split('.').any(|word| word == modifier)
    }

    fn allows(self, dimension: &Dimension) -> bool {
        let is_multisampled = dimension.gradients == 0;
        let is_planar = matches!(dimension.name, "2d" | "cube" | "2darray");
        !(is_multisampled && (self.kind == Kind::Sample || self.has("mip"))) && (is_planar || !self.has("gather4"))
    }

    /// The pattern's letters for the address.
    fn address(self, dimension: &Dimension) -> String {
        let when = |modifiers: &[&str], count| if modifiers.iter().any(|word| self.has(word)) { count } else { 0 };
        match self.kind {
            Kind::Size => "n".into(),
            Kind::Sample => {
                let floats = when(&["d", "cd"], dimension.gradients) + dimension.coordinates + when(&["l", "cl"], 1);
                [
                    "i".repeat(when(&["o"], 1)),
                    "e".repeat(when(&["b"], 1)),
                    "f".repeat(when(&["c"], 1)),
                    "e".repeat(floats),
                ]
                .concat()
            }
            _ => "n".repeat(dimension.coordinates + when(&["mip"], 1)),
        }
    }

    /// The pattern up to the mask of channels.
    fn results_and_data(self, call: &Call) -> &'static str {
        match self.kind {
            Kind::Store => "=x",
            Kind::Atomic => "T=T",
            Kind::CompareSwap => "T=TT",
            _ if call.results.len() == 2 => "xi=",
            _ => "x=",
        }
    }

    fn data_count(self) -> usize {
        match self.kind {
            Kind::Store | Kind::Atomic => 1,
            Kind::CompareSwap => 2,
            _ => 0,
        }
    }

    fn is_atomic(self) -> bool {
        matches!(self.kind, Kind::Atomic | Kind::CompareSwap)
    }
}

fn parse(name: &str) -> Option<(Operation<'_>, Option<&'static Dimension>)> {
    let (front, last) = name.rsplit_once('.').unwrap_or_default();
    match DIMENSIONS.iter().find(|dimension| dimension.name == last) {
        Some(dimension) => {
            Some((Operation::parse(front).filter(|operation| operation.allows(dimension))?, Some(dimension)))
        }
        None => Some((Operation::parse(name)?, None)),
    }
}

pub fn row(name: &str) -> Option<Row> {
    parse(name.strip_prefix("image.")?).map(|_| ("*", Action::Expand(image)))
}

fn image(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (operation, dimension) = parse(&call.name[PREFIX.len()..]).expect("the row was found by this name");
    let (dimension, args) = match dimension {
        Some(dimension) => {
            let mask = if operation.is_atomic() { "" } else { "i#" };
            let sampler = if operation.kind == Kind::Sample { "rb#" } else { "" };
            let (front, address) = (operation.results_and_data(call), operation.address(dimension));
            lowerer.check_pattern(call, &format!("{front}{mask}{address}R{sampler}i#i#"))?;
            (dimension, call.args.clone())
        }
        None => upgrade(lowerer, call, operation)?,
    };
    let data = if operation.kind == Kind::Store { lowerer.func[args[0]].ty } else { call.ty() };
    let widths: &[u32] = if operation.is_atomic() { &[32, 64] } else { &[16, 32] };
    if data.lanes() > 4 || !widths.contains(&data.element_bits()) {
        return fail(call.at, format!("this operation moves up to 4 channels of {} or {} bits", widths[0], widths[1]));
    }
    let mut access = Access::new(AddressSpace::GLOBAL, 0, 1);
    access.atomic_op = atomic_op(operation.name).unwrap_or(access.atomic_op);
    access.flags.set(AccessFlags::VOLATILE, lowerer.immediate(args[args.len() - 1]) >> 31 == 1);
    let access = lowerer.func.accesses.push(access);
    let (name, names) = (format!("{}.{}", operation.name, dimension.name), &mut lowerer.func.image_operations);
    let index = names.iter().position(|other| *other == name).unwrap_or_else(|| {
        names.push(name);
        names.len() - 1
    });
    let op = if operation.data_count() == 0 { Op::IMAGE_READ } else { Op::IMAGE_WRITE };
    Ok(lowerer.emit(op, call, &args, (index as u64) << 32 | u64::from(access.as_u32())))
}

/// The hardware takes the dimension from the resource. So any dimension will do that has the same array flag
/// and keeps the address's words in their order; words past the longest address are padding.
fn upgrade(lowerer: &mut Lowerer, call: &Call, operation: Operation) -> Result<(&'static Dimension, Args)> {
    let flags = match operation.kind {
        Kind::Atomic | Kind::CompareSwap => "b#b#b#",
        Kind::Sample => "ri#b#b#b#b#b#",
        _ => "i#b#b#b#b#",
    };
    lowerer.check_pattern(call, &format!("{}xR{flags}", operation.results_and_data(call)))?;
    let (data, rest) = call.args.split_at(operation.data_count());
    let ty = lowerer.typed(
        &call.operands[data.len()],
        |ty| ty.element_bits() == 32 && !ty.is_pointer(),
        "an address of 32-bit words",
    )?;
    let number = |value: Value| lowerer.immediate(value);
    let (mask, sampler, policy, has_rare_flag, is_array) = match rest[2..] {
        [short_resource, array, slc] => (None, None, number(slc) << 1, short_resource, array),
        [mask, glc, slc, lwe, array] => (Some(mask), None, number(glc) | number(slc) << 1, lwe, array),
        [sampler, mask, unorm, glc, slc, lwe, array] => {
            (Some(mask), Some([sampler, unorm]), number(glc) | number(slc) << 1, lwe, array)
        }
        _ => unreachable!("the pattern has one of these lengths"),
    };
    if number(has_rare_flag) == 1 || call.results.len() > 1 {
        return fail(call.at, "`lwe`, `r128` and a status word need the form of this intrinsic that names a dimension");
    }
    let candidates =
        DIMENSIONS.iter().filter(|other| other.is_array == (number(is_array) == 1) && operation.allows(other));
    let distance = |other: &&Dimension| {
        let (words, lanes) = (operation.address(other).len(), ty.lanes() as usize);
        (words < lanes, words.abs_diff(lanes))
    };
    let dimension = candidates.min_by_key(distance).expect("every operation has a form with and without the flag");
    let (mut args, mut builder) = (Args::from_slice(data), lowerer.build());
    args.extend(mask);
    for (lane, letter) in (0..).zip(operation.address(dimension).bytes()) {
        let word = match lane {
            0 if !ty.is_vector() => rest[0],
            _ if lane < ty.lanes() => builder.extract(rest[0], lane),
            _ => builder.func.undef(ty.element()),
        };
        args.push(builder.bitcast(word, if matches!(letter, b'e' | b'f') { Type::F32 } else { Type::I32 }));
    }
    args.push(rest[1]);
    args.extend(sampler.into_iter().flatten());
    args.extend([builder.i32(0), builder.i32(policy as u32)]);
    Ok((dimension, args))
}
