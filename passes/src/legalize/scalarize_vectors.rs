//! Turns vector operations into operations on lanes, or on pairs of 16-bit lanes where the target packs them.
//! Vectors remain only as the operands and results of memory operations and intrinsics.
//!
//! A narrow lane is taken out of its dword only when something computes with it, so shuffles, bitcasts and copies
//! of packed data cost nothing.

use crate::bit_fields::{build_dwords, concatenate, padded_to_dwords, read_field, reinterpret, scalar_to_dwords};
use crate::edit::{BrokenPhis, Values, mentions};
use crate::target::Target;
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Args, Builder, Error, Function, Inst, Op, Result, Rewrite, Type, Value};
use smallvec::SmallVec;

/// Up to this many lanes, a variable index is compared with each number rather than tested bit by bit.
const LONGEST_SELECT_CHAIN: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lane {
    Whole(Value),
    /// The element with this number within a 32-bit value.
    Inside(Value, u8),
}

type Lanes = SmallVec<[Lane; 8]>;

pub fn scalarize_vectors(func: &mut Function, target: &dyn Target) -> Result<()> {
    if !mentions(func, |inst| inst.ty.is_vector()) {
        return Ok(());
    }
    let has_pairs = target.is_packed(Op::BUILD, Type::V2F16);
    let mut vectors = Vectors { target, has_pairs, lanes: Vec::new(), starts: func.value_table(0) };
    let mut phis = BrokenPhis::default();
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        if !inst.ty.is_vector() && (inst.op == Op::PHI || !inst.args.iter().any(|&arg| b.func[arg].ty.is_vector())) {
            return Ok(Rewrite::Keep);
        }
        let ty = inst.ty;
        let lanes = if inst.op == Op::PHI {
            let types = vectors.piece_types(ty);
            phis.break_up(b, value, types).iter().flat_map(|&piece| lanes_of_piece(b.func, piece)).collect()
        } else {
            vectors.scalarize(b, inst.clone())?
        };
        if !ty.is_vector() {
            return Ok(Rewrite::Replace(vectors.scalar(b, lanes[0], ty)));
        }
        vectors.starts[value] = vectors.lanes.len() as u32;
        vectors.lanes.extend_from_slice(&lanes[..ty.lanes() as usize]);
        Ok(Rewrite::Remove)
    })?;
    phis.complete(func, |b, operand| vectors.pieces(b, operand));
    Ok(())
}

struct Vectors<'a> {
    target: &'a dyn Target,
    has_pairs: bool,
    lanes: Vec<Lane>,
    /// Where each vector's lanes begin.
    starts: SecondaryMap<Value, u32>,
}

/// The pair of 16-bit lanes that packed instructions take for this element.
fn pair_type(element: Type) -> Type {
    if element.element() == Type::F16 { Type::V2F16 } else { Type::V2I16 }
}

fn lanes_of_piece(func: &Function, piece: Value) -> Lanes {
    match func[piece].ty.is_vector() {
        true => [Lane::Inside(piece, 0), Lane::Inside(piece, 1)].into_iter().collect(),
        false => [Lane::Whole(piece)].into_iter().collect(),
    }
}

/// How many elements share a dword, for those that are left inside theirs.
fn per_dword(ty: Type) -> Option<usize> {
    matches!(ty.element_bits(), 1 | 8 | 16).then(|| 32 / ty.element_bits() as usize)
}

fn lanes_of_dwords(b: &mut Builder, dwords: &[Value], ty: Type) -> Lanes {
    let lane = |index: u32| match per_dword(ty) {
        Some(count) => Lane::Inside(dwords[index as usize / count], (index as usize % count) as u8),
        None => Lane::Whole(read_field(b, dwords, index * ty.element_bits(), ty.element())),
    };
    (0..ty.lanes()).map(lane).collect()
}

/// The dword whose elements these lanes are, in order. Undefined lanes agree with any.
fn common_dword(func: &Function, lanes: &[Lane]) -> Option<Value> {
    let Lane::Inside(dword, 0) = lanes[0] else { return None };
    let agrees = |(index, &lane): (usize, &Lane)| match lane {
        Lane::Whole(value) => func[value].op == Op::UNDEF,
        inside => inside == Lane::Inside(dword, index as u8),
    };
    lanes.iter().enumerate().all(agrees).then_some(dword)
}

impl Vectors<'_> {
    /// A scalar is its own one lane.
    fn lanes(&self, b: &mut Builder, value: Value) -> Lanes {
        let Inst { op, ty, imm, .. } = b.func[value];
        let count = ty.lanes() as usize;
        match op {
            _ if !ty.is_vector() => [Lane::Whole(value)].into_iter().collect(),
            Op::UNDEF => Lanes::from_elem(Lane::Whole(b.func.undef(ty.element())), count),
            Op::CONST => {
                let lane = |index| Lane::Whole(b.func.constant(ty.element(), imm >> (index * ty.element_bits())));
                (0..ty.lanes()).map(lane).collect()
            }
            _ => Lanes::from_slice(&self.lanes[self.starts[value] as usize..][..count]),
        }
    }

    fn lane(&self, b: &mut Builder, vector: Value, index: u64) -> Lane {
        let Inst { op, ty, .. } = b.func[vector];
        match op {
            Op::CONST if index < ty.lanes().into() => self.lanes(b, vector)[index as usize],
            _ if op == Op::UNDEF || index >= ty.lanes().into() => Lane::Whole(b.func.undef(ty.element())),
            _ => self.lanes[self.starts[vector] as usize + index as usize],
        }
    }

    fn scalar(&self, b: &mut Builder, lane: Lane, element: Type) -> Value {
        match lane {
            Lane::Whole(value) => value,
            Lane::Inside(dword, index) if self.has_pairs && element == Type::F16 => {
                let pair = reinterpret(b, dword, Type::V2F16);
                b.extract(pair, index.into())
            }
            Lane::Inside(dword, index) => {
                let dword = reinterpret(b, dword, Type::I32);
                read_field(b, &[dword], u32::from(index) * element.bits(), element)
            }
        }
    }

    fn scalars(&self, b: &mut Builder, lanes: &[Lane], element: Type) -> Values {
        lanes.iter().map(|&lane| self.scalar(b, lane, element)).collect()
    }

    /// Narrow lanes that fill at most a dword, as one value of type `ty`.
    fn pack(&self, b: &mut Builder, lanes: &[Lane], element: Type, ty: Type) -> Value {
        if let Some(dword) = common_dword(b.func, lanes) {
            return reinterpret(b, dword, ty);
        }
        let scalars = self.scalars(b, lanes, element);
        let dword = if scalars.iter().all(|&scalar| b.func[scalar].op.is_floating()) {
            b.i32(scalars.iter().rev().fold(0, |bits, &scalar| bits << element.bits() | b.func[scalar].imm as u32))
        } else if self.has_pairs && element.bits() == 16 && scalars.len() == 2 {
            let pair = pair_type(element);
            let halves = [scalars[0], scalars[1]].map(|half| reinterpret(b, half, pair.element()));
            b.op(Op::BUILD, pair, &halves)
        } else {
            concatenate(b, &scalars)[0]
        };
        reinterpret(b, dword, ty)
    }

    fn dwords(&self, b: &mut Builder, value: Value) -> Values {
        let ty = b.func[value].ty;
        if !ty.is_vector() {
            return scalar_to_dwords(b, value, Op::ANYEXT);
        }
        let lanes = self.lanes(b, value);
        if let Some(count) = per_dword(ty) {
            return lanes.chunks(count).map(|lanes| self.pack(b, lanes, ty.element(), Type::I32)).collect();
        }
        let scalars = self.scalars(b, &lanes, ty.element());
        if ty.element_bits().is_multiple_of(32) {
            return scalars.iter().flat_map(|&scalar| scalar_to_dwords(b, scalar, Op::ANYEXT)).collect();
        }
        concatenate(b, &scalars)
    }

    /// The types that a phi of vectors is broken into.
    fn piece_types(&self, ty: Type) -> impl Iterator<Item = Type> + use<> {
        let pairs = if self.has_pairs && ty.element_bits() == 16 { ty.lanes() as usize / 2 } else { 0 };
        let singles = std::iter::repeat_n(ty.element(), ty.lanes() as usize - 2 * pairs);
        std::iter::repeat_n(pair_type(ty), pairs).chain(singles)
    }

    fn pieces(&self, b: &mut Builder, vector: Value) -> Values {
        let (ty, lanes) = (b.func[vector].ty, self.lanes(b, vector));
        let mut rest = &lanes[..];
        let piece = |piece_type: Type| {
            let lanes = rest.split_off(..piece_type.lanes() as usize).expect("the pieces add up to the vector");
            match lanes {
                &[lane] => self.scalar(b, lane, piece_type),
                pair => self.pack(b, pair, ty.element(), piece_type),
            }
        };
        self.piece_types(ty).map(piece).collect()
    }

    fn scalarize(&self, b: &mut Builder, inst: Inst) -> Result<Lanes> {
        let args = &inst.args[..];
        Ok(match inst.op {
            Op::BUILD => args.iter().map(|&arg| Lane::Whole(arg)).collect(),
            Op::EXTRACT => match b.func.as_constant(args[1]) {
                Some(index) => [self.lane(b, args[0], index)].into_iter().collect(),
                None => [self.extract_at_variable(b, args[0], args[1])].into_iter().collect(),
            },
            Op::INSERT => self.insert(b, args[0], args[1], args[2]),
            Op::SHUFFLE => {
                let count = u64::from(b.func[args[0]].ty.lanes());
                let pick = |&index: &Value| match b.func.as_constant(index) {
                    Some(index) if index < count => self.lane(b, args[0], index),
                    index => self.lane(b, args[1], index.map_or(count, |index| index - count)),
                };
                args[2..].iter().map(pick).collect()
            }
            Op::BITCAST if b.func[args[0]].ty.lanes() == inst.ty.lanes() => {
                let lanes = self.lanes(b, args[0]);
                let retype = |lane| match lane {
                    Lane::Whole(value) => Lane::Whole(reinterpret(b, value, inst.ty.element())),
                    inside => inside,
                };
                lanes.into_iter().map(retype).collect()
            }
            Op::BITCAST => {
                let dwords = self.dwords(b, args[0]);
                lanes_of_dwords(b, &dwords, inst.ty)
            }
            op if op.is_lanewise() || (Op::UMUL24..=Op::FRACT).contains(&op) => self.each_lane(b, &inst),
            _ => self.keep_whole(b, inst)?,
        })
    }

    fn each_lane(&self, b: &mut Builder, inst: &Inst) -> Lanes {
        let (ty, count) = (inst.ty, inst.ty.lanes() as usize);
        let operands: SmallVec<[Lanes; 3]> = inst.args.iter().map(|&arg| self.lanes(b, arg)).collect();
        let types: SmallVec<[Type; 3]> = inst.args.iter().map(|&arg| b.func[arg].ty).collect();
        let group = self.group_type(b.func, inst, &types, &operands);
        let mut lanes = Lanes::new();
        while lanes.len() < count {
            let first = lanes.len();
            let size = group.and(per_dword(ty)).unwrap_or(1).min(count - first);
            let group = group.filter(|_| size > 1);
            let operand = |(lanes, &from): (&Lanes, &Type)| match group {
                _ if !from.is_vector() => self.scalar(b, lanes[0], from),
                Some(group) => self.pack(b, &lanes[first..first + size], from.element(), group),
                None => self.scalar(b, lanes[first], from.element()),
            };
            let args: Args = operands.iter().zip(&types).map(operand).collect();
            let result = b.push(Inst { ty: group.unwrap_or(ty.element()), args, ..*inst });
            lanes.extend(
                (0..size as u8).map(|index| group.map_or(Lane::Whole(result), |_| Lane::Inside(result, index))),
            );
        }
        lanes
    }

    /// The type on which one instruction does a dword of narrow lanes at once, if there is one and it pays.
    fn group_type(&self, func: &Function, inst: &Inst, types: &[Type], operands: &[Lanes]) -> Option<Type> {
        let count = per_dword(inst.ty).filter(|_| inst.ty.element_bits() > 1)?;
        let data = usize::from(inst.op == Op::SELECT && !types[0].is_vector());
        if types[data..].iter().any(|&ty| ty != inst.ty) {
            return None;
        }
        let pair = inst.ty.vector(2);
        if matches!(pair, Type::V2I16 | Type::V2F16) && self.target.is_packed(inst.op, pair) {
            return Some(pair);
        }
        let is_constant = |lane: &Lane| matches!(*lane, Lane::Whole(value) if func[value].op.is_floating());
        let is_at_hand = |lanes: &[Lane]| common_dword(func, lanes).is_some() || lanes.iter().all(is_constant);
        let pays =
            self.has_pairs && count == 2 || operands[data..].iter().all(|lanes| lanes.chunks(count).all(is_at_hand));
        (matches!(inst.op, Op::AND | Op::OR | Op::XOR | Op::SELECT) && pays).then_some(Type::I32)
    }

    fn insert(&self, b: &mut Builder, vector: Value, element: Value, index: Value) -> Lanes {
        let mut lanes = self.lanes(b, vector);
        if let Some(index) = b.func.as_constant(index) {
            lanes.get_mut(index as usize).into_iter().for_each(|lane| *lane = Lane::Whole(element));
            return lanes;
        }
        for (number, lane) in (0..).zip(&mut lanes) {
            let (old, number) = (self.scalar(b, *lane, b.func[element].ty), b.i32(number));
            let is_here = b.compare(Op::EQ, index, number);
            *lane = Lane::Whole(b.select(is_here, element, old));
        }
        lanes
    }

    fn extract_at_variable(&self, b: &mut Builder, vector: Value, index: Value) -> Lane {
        let (element, lanes) = (b.func[vector].ty.element(), self.lanes(b, vector));
        let Some(count) = per_dword(element).filter(|_| element != Type::I1) else {
            let scalars = self.scalars(b, &lanes, element);
            return Lane::Whole(choose(b, scalars, index));
        };
        let dwords = self.dwords(b, vector);
        let dword_index = b.binary_constant(Op::LSHR, index, count.ilog2().into());
        let dword = choose(b, dwords, dword_index);
        let within = b.binary_constant(Op::AND, index, count as u64 - 1);
        let offset = b.binary_constant(Op::SHL, within, element.bits().ilog2().into());
        Lane::Inside(b.binary(Op::LSHR, dword, offset), 0)
    }

    /// For a memory operation or an intrinsic, which takes and gives whole registers.
    fn keep_whole(&self, b: &mut Builder, mut inst: Inst) -> Result<Lanes> {
        let (op, location, ty) = (inst.op, inst.location, inst.ty);
        let in_registers = |ty: Type| match ty.lanes() {
            1 => Ok(ty.element()),
            _ => padded_to_dwords(ty).ok_or_else(|| Error::new(location, format!("`{}` cannot take {ty}", op.name()))),
        };
        for arg in &mut inst.args {
            *arg = self.whole(b, *arg, in_registers(b.func[*arg].ty)?);
        }
        inst.ty = in_registers(ty)?;
        let result = b.push(inst);
        Ok(match ty.lanes() {
            1 => [Lane::Whole(result)].into_iter().collect(),
            count if ty.element_bits() == 32 => (0..count).map(|lane| Lane::Whole(b.extract(result, lane))).collect(),
            _ => {
                let dwords = match b.bitcast(result, Type::dwords(ty.dword_count())) {
                    dword if ty.dword_count() == 1 => [dword].into_iter().collect(),
                    tuple => (0..ty.dword_count()).map(|index| b.extract(tuple, index)).collect::<Values>(),
                };
                lanes_of_dwords(b, &dwords, ty)
            }
        })
    }

    fn whole(&self, b: &mut Builder, value: Value, ty: Type) -> Value {
        let lanes = self.lanes(b, value);
        if !ty.is_vector() {
            return self.scalar(b, lanes[0], ty);
        }
        if ty.element_bits() != 32 {
            let dwords = self.dwords(b, value);
            let tuple = build_dwords(b, &dwords);
            return reinterpret(b, tuple, ty);
        }
        let scalars = self.scalars(b, &lanes, ty.element());
        let tuple_at = |(index, &scalar): (usize, &Value)| {
            let inst = &b.func[scalar];
            let is_in_place = inst.op == Op::EXTRACT && b.func.as_constant(inst.args[1]) == Some(index as u64);
            is_in_place.then(|| inst.args[0]).filter(|&tuple| b.func[tuple].ty == ty)
        };
        let mut tuples = scalars.iter().enumerate().map(tuple_at);
        match tuples.next().flatten() {
            Some(tuple) if tuples.all(|other| other == Some(tuple)) => tuple,
            _ => b.op(Op::BUILD, ty, &scalars),
        }
    }
}

/// The value with the number `index`, or any when there is none.
fn choose(b: &mut Builder, mut values: Values, index: Value) -> Value {
    if values.len() <= LONGEST_SELECT_CHAIN {
        return (1..).zip(&values[1..]).fold(values[0], |chosen, (number, &value)| {
            let number = b.i32(number);
            let is_here = b.compare(Op::EQ, index, number);
            b.select(is_here, value, chosen)
        });
    }
    let (zero, mut bit) = (b.i32(0), 1);
    while values.len() > 1 {
        let masked = b.binary_constant(Op::AND, index, bit);
        let is_even = b.compare(Op::EQ, masked, zero);
        let halve = |pair: &[Value]| pair.get(1).map_or(pair[0], |&odd| b.select(is_even, pair[0], odd));
        values = values.chunks(2).map(halve).collect();
        bit *= 2;
    }
    values[0]
}
