//! Turns a variable's initialiser into bytes, and the addresses in it into symbols with offsets.

use crate::Source;
use crate::constants::{Reader, Step};
use crate::limits::{MAX_INITIALIZED_BYTES, MAX_NESTING};
use crate::parse::Entity;
use crate::syntax::{Atom, Bracket, Cast, Opcode, Operand, Statement, fail};
use crate::types::Ty;
use ranchero_ir::{AddressInData, AddressSpace, Initializer, Name, Op, Result, Type};

pub fn initializer(source: &Source, reader: Reader, operand: &Operand) -> Result<Initializer> {
    let size = reader.types.sized(operand.ty, operand.at)?.size;
    match operand.atom {
        Atom::Undef => return Ok(Initializer::None),
        Atom::Zero => return Ok(Initializer::Zero),
        _ if size > MAX_INITIALIZED_BYTES => {
            return fail(operand.at, format!("an initialiser may have at most {MAX_INITIALIZED_BYTES} bytes"));
        }
        _ => {}
    }
    let mut data = Data { source, reader, bytes: vec![0; size as usize], addresses: Vec::new() };
    data.write(operand, 0)?;
    let Data { bytes, addresses, .. } = data;
    let is_zero = addresses.is_empty() && bytes.iter().all(|&byte| byte == 0);
    Ok(if is_zero { Initializer::Zero } else { Initializer::Data { bytes, addresses } })
}

pub fn aliased_address(source: &Source, reader: Reader, alias: &Entity) -> Result<(Name, i64)> {
    let operand = &reader.syntax.operands(alias.operands)[0];
    match evaluate(source, reader, operand, 0)? {
        (Some(symbol), offset) => Ok((symbol, offset)),
        (None, _) => fail(operand.at, "an alias must lead to a definition"),
    }
}

/// The priorities and functions of `llvm.global_ctors` or `llvm.global_dtors`, in the order of their priorities.
pub fn function_list(source: &Source, reader: Reader, operand: &Operand) -> Result<Vec<(u32, Name)>> {
    let items = |operand: &Operand| match operand.atom {
        Atom::List(bracket, items) => reader.elements(operand, bracket, items),
        _ => Ok(&[][..]),
    };
    let mut list = Vec::new();
    for entry in items(operand)? {
        if let [priority, function, ..] = items(entry)?
            && let (Some(name), _) = evaluate(source, reader, function, 0)?
        {
            list.push((priority.atom.integer().unwrap_or(u32::MAX), name));
        }
    }
    list.sort_by_key(|&(priority, _)| priority);
    Ok(list)
}

struct Data<'d> {
    source: &'d Source,
    reader: Reader<'d>,
    bytes: Vec<u8>,
    addresses: Vec<AddressInData>,
}

impl Data<'_> {
    /// The place is counted in bits, since the lanes of a vector have no padding between them.
    fn write(&mut self, operand: &Operand, bit: u64) -> Result<()> {
        let (reader, byte) = (self.reader, (bit / 8) as usize);
        match (operand.atom, operand.ty) {
            (Atom::Undef | Atom::Zero, _) => {}
            (Atom::Bytes(text), _) => {
                let bytes = reader.string(operand, text)?;
                self.bytes[byte..byte + bytes.len()].copy_from_slice(&bytes);
            }
            (Atom::List(bracket, items), Ty::Value(vector)) => {
                let items = reader.elements(operand, bracket, items)?;
                for lane in 0..vector.lanes() {
                    let item = &items[if bracket == Bracket::Splat { 0 } else { lane as usize }];
                    self.write(item, bit + u64::from(lane * vector.element_bits()))?;
                }
            }
            (Atom::List(bracket, items), ty) => {
                for (position, item) in (0..).zip(reader.elements(operand, bracket, items)?) {
                    self.write(item, bit + 8 * reader.types.member(ty, position).map_or(0, |(_, offset)| offset))?;
                }
            }
            (Atom::Global(_) | Atom::Expression(_), Ty::Value(ty)) if !ty.is_vector() && ty.bits() <= 64 => {
                match evaluate(self.source, reader, operand, 0)? {
                    (None, value) => self.write_words(&[value as u64 & ty.mask()], ty, bit),
                    (Some(symbol), addend) if matches!(ty.bits(), 32 | 64) => {
                        let (global, offset) = self.source.through_alias(self.source.globals[&symbol]);
                        let target = self.source.symbol(global).filter(|target| !is_segment(target.space));
                        let Some(target) = target else {
                            return fail(
                                operand.at,
                                "an initialiser cannot hold an address in local or private memory",
                            );
                        };
                        let (symbol, addend) = (target.name.clone(), addend.wrapping_add(offset));
                        self.addresses.push(AddressInData { offset: bit / 8, bytes: ty.bytes() as u8, symbol, addend });
                    }
                    _ => return fail(operand.at, "an address needs 32 or 64 bits"),
                }
            }
            (_, Ty::Value(ty)) => self.write_words(&reader.literal(operand, ty)?, ty, bit),
            _ => return reader.bad_constant(operand),
        }
        Ok(())
    }

    fn write_words(&mut self, words: &[u64], ty: Type, bit: u64) {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take(ty.bytes() as usize);
        for (position, byte) in ((bit / 8) as usize..).zip(bytes) {
            let [low, high] = (u16::from(byte) << (bit % 8)).to_le_bytes();
            self.bytes[position] |= low;
            if high != 0 {
                self.bytes[position + 1] |= high;
            }
        }
    }
}

/// Whether the space is a window in the flat one, with all ones for its null pointer.
fn is_segment(space: AddressSpace) -> bool {
    matches!(space, AddressSpace::LOCAL | AddressSpace::PRIVATE | AddressSpace::REGION)
}

/// A scalar constant, as a number that may be added to a symbol's address.
fn evaluate(source: &Source, reader: Reader, operand: &Operand, depth: u32) -> Result<(Option<Name>, i64)> {
    match (operand.atom, operand.ty) {
        _ if depth > MAX_NESTING => fail(operand.at, format!("constants nest at most {MAX_NESTING} deep")),
        (Atom::Global(name), _) => {
            Ok((source.symbol(source.addressed(reader, name, operand)?).map(|symbol| symbol.name.clone()), 0))
        }
        (Atom::Expression(index), _) => {
            let expression = &reader.syntax.expressions[index as usize];
            let operands = reader.syntax.nested(expression.operands);
            let ty = if let Opcode::Cast(_) = expression.opcode { expression.ty } else { operands[0].ty };
            if operand.ty != Ty::VOID && operand.ty != ty {
                return reader.bad_constant(operand);
            }
            evaluate_expression(source, reader, expression, depth + 1)
        }
        (Atom::Undef, _) => Ok((None, 0)),
        (_, Ty::Value(ty)) if ty.bits() <= 64 => Ok((None, reader.literal(operand, ty)?[0] as i64)),
        _ => reader.bad_constant(operand),
    }
}

fn evaluate_expression(
    source: &Source,
    reader: Reader,
    expression: &Statement,
    depth: u32,
) -> Result<(Option<Name>, i64)> {
    let unsupported =
        || fail(expression.at, "an initialiser can only hold numbers, and addresses with constant offsets");
    let operands = reader.syntax.nested(expression.operands);
    let (symbol, value) = evaluate(source, reader, &operands[0], depth)?;
    let Ty::Value(from) = operands[0].ty else { return unsupported() };
    let value = match (expression.opcode, expression.ty, &operands[1..]) {
        (Opcode::Cast(cast), Ty::Value(to), _) if !cast.is_valid(from, to) => {
            return cast.refuse(from, to, expression.at);
        }
        (Opcode::Cast(Cast::Plain(Op::ADDRSPACECAST)), Ty::Value(to), _) => {
            match (is_segment(from.address_space()), is_segment(to.address_space()), &symbol, value) {
                (false, false, ..) | (true, false, Some(_), _) => value,
                (false, true, None, 0) => -1,
                (true, false, None, _) if value as u32 == u32::MAX => 0,
                _ => return unsupported(),
            }
        }
        (
            Opcode::Cast(Cast::Plain(Op::BITCAST | Op::TRUNC | Op::ZEXT) | Cast::PointerToInt | Cast::IntToPointer),
            Ty::Value(to),
            _,
        ) => match symbol {
            None => (value as u64 & from.mask() & to.mask()) as i64,
            Some(_) if from.bits() == to.bits() => value,
            Some(_) => return unsupported(),
        },
        (Opcode::Binary(op @ (Op::ADD | Op::SUB)), _, [right]) => match evaluate(source, reader, right, depth)? {
            (None, right) => value.wrapping_add(if op == Op::SUB { right.wrapping_neg() } else { right }),
            _ => return unsupported(),
        },
        (Opcode::ElementPointer, ty, indices) if from.is_pointer() => {
            let mut sum = value;
            for step in reader.address_steps(ty, indices, expression.at)? {
                let Step::Bytes(bytes) = step else { return unsupported() };
                sum = sum.wrapping_add(bytes);
            }
            sum
        }
        _ => return unsupported(),
    };
    Ok((symbol, value))
}
