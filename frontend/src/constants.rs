//! Checks and reads constants and address arithmetic, for initialisers and instructions alike.

use crate::syntax::{Atom, Bracket, Operand, Span, Syntax, fail};
use crate::types::{Shape, Ty, Types};
use ranchero_ir::{Kind, Result, Type, low_bits, sign_extend};
use smallvec::{SmallVec, smallvec};

/// The bits of a scalar, lowest word first.
pub type Words = SmallVec<[u64; 2]>;

/// Some syntax, with the text and the types that it refers to.
#[derive(Clone, Copy)]
pub struct Reader<'r> {
    pub text: &'r str,
    pub syntax: &'r Syntax,
    pub types: &'r Types<'r>,
}

/// What one index of a `getelementptr` adds to the address.
pub enum Step<'r> {
    Bytes(i64),
    Scaled(&'r Operand, u64),
}

impl<'r> Reader<'r> {
    #[cold]
    pub fn mismatch<T>(self, operand: &Operand, expected: &str) -> Result<T> {
        fail(operand.at, format!("expected {expected}, but this has the type `{}`", self.types.display(operand.ty)))
    }

    #[inline]
    pub fn expect_type(self, operand: &Operand, ty: Ty) -> Result<()> {
        if operand.ty == ty { Ok(()) } else { self.mismatch(operand, &format!("`{}`", self.types.display(ty))) }
    }

    #[cold]
    pub fn bad_constant<T>(self, operand: &Operand) -> Result<T> {
        fail(operand.at, format!("this is no constant of the type `{}`", self.types.display(operand.ty)))
    }

    /// The bits of a literal of a scalar type.
    pub fn literal(self, operand: &Operand, ty: Type) -> Result<Words> {
        let count = ty.bits().div_ceil(64) as usize;
        let mut words: Words = match (operand.atom, ty.kind()) {
            _ if ty.is_vector() => return self.bad_constant(operand),
            (Atom::Zero, _) | (Atom::Null, Kind::Pointer) => smallvec![0; count],
            (Atom::Int(value), Kind::Int) => {
                (0..count).map(|word| if word == 0 { value as u64 } else { (value >> 63) as u64 }).collect()
            }
            (Atom::WideInt(digits), Kind::Int) => wide_integer(digits.text(self.text), count),
            (Atom::Bool(value), _) if ty == Type::I1 => smallvec![value.into()],
            (Atom::Half(bits), _) if ty == Type::F16 => smallvec![bits.into()],
            (Atom::BFloat(bits), Kind::BFloat) => smallvec![bits.into()],
            (Atom::Double(bits), Kind::Float | Kind::BFloat) => match narrow_float(bits, ty) {
                Some(bits) => smallvec![bits],
                None => {
                    let name = self.types.display(operand.ty);
                    return fail(operand.at, format!("`{name}` cannot hold this number exactly"));
                }
            },
            _ => return self.bad_constant(operand),
        };
        words[count - 1] &= low_bits(ty.bits() - 64 * (count as u32 - 1));
        Ok(words)
    }

    /// The signed value of an integer literal of at most 64 bits.
    #[inline]
    pub fn signed(self, operand: &Operand) -> Option<i64> {
        let Ty::Value(ty) = operand.ty else { return None };
        let bits = match operand.atom {
            _ if !ty.is_int() || ty.is_vector() || ty.bits() > 64 => return None,
            Atom::Int(value) => value as u64,
            Atom::WideInt(_) | Atom::Bool(_) | Atom::Zero => self.literal(operand, ty).ok()?[0],
            _ => return None,
        };
        Some(sign_extend(bits, ty.bits()))
    }

    /// The elements of a list, checked against its type. A splat has one.
    pub fn elements(self, operand: &Operand, bracket: Bracket, items: Span) -> Result<&'r [Operand]> {
        let items = self.syntax.nested(items);
        let (count, element) = match (bracket, operand.ty, self.types.shape(operand.ty)) {
            (Bracket::Vector, Ty::Value(ty), _) if ty.is_vector() => (ty.lanes().into(), Some(Ty::Value(ty.element()))),
            (Bracket::Splat, Ty::Value(ty), _) if ty.is_vector() => (1, Some(Ty::Value(ty.element()))),
            (Bracket::Array, _, Some(Shape::Array { length, element })) => (*length, Some(*element)),
            (Bracket::Struct, _, Some(Shape::Struct { fields, is_packed: false }))
            | (Bracket::PackedStruct, _, Some(Shape::Struct { fields, is_packed: true })) => {
                (fields.len() as u64, None)
            }
            _ => return self.bad_constant(operand),
        };
        self.types.sized(operand.ty, operand.at)?;
        if items.len() as u64 != count {
            let ty = self.types.display(operand.ty);
            return fail(operand.at, format!("`{ty}` has {count} elements, but this has {}", items.len()));
        }
        for (position, item) in (0..).zip(items) {
            let field = || self.types.member(operand.ty, position).map(|(field, _)| field);
            self.expect_type(item, element.or_else(field).unwrap_or(Ty::VOID))?;
            if let Atom::Local(_) = item.atom {
                return fail(item.at, "a constant cannot hold a local value");
            }
        }
        Ok(items)
    }

    /// The bytes of `c"..."`, checked against its type.
    pub fn string(self, operand: &Operand, text: Span) -> Result<Vec<u8>> {
        let bytes = text.bytes(self.text).into_owned();
        let expected = Shape::Array { length: bytes.len() as u64, element: Ty::Value(Type::I8) };
        if self.types.shape(operand.ty) == Some(&expected) { Ok(bytes) } else { self.bad_constant(operand) }
    }

    #[inline]
    pub fn address_steps(self, mut ty: Ty, indices: &'r [Operand], at: u32) -> Result<SmallVec<[Step<'r>; 4]>> {
        let mut steps = SmallVec::new();
        let mut stride = self.types.sized(ty, at)?.size;
        for (position, index) in indices.iter().enumerate() {
            if !matches!(index.ty, Ty::Value(ty) if ty.is_int()) {
                return self.mismatch(index, "an integer index");
            }
            if position > 0 {
                ty = match (ty, self.types.shape(ty)) {
                    (Ty::Value(vector), _) if vector.is_vector() => Ty::Value(vector.element()),
                    (_, Some(Shape::Array { element, .. })) => *element,
                    (_, Some(Shape::Struct { .. })) => {
                        let (field, offset) = self.field(ty, index)?;
                        steps.push(Step::Bytes(offset as i64));
                        ty = field;
                        continue;
                    }
                    _ => return fail(index.at, format!("`{}` has no members to index", self.types.display(ty))),
                };
                stride = self.types.sized(ty, index.at)?.size;
            }
            steps.push(match self.signed(index) {
                Some(count) => Step::Bytes(count.wrapping_mul(stride as i64)),
                None => Step::Scaled(index, stride),
            });
        }
        Ok(steps)
    }

    fn field(self, ty: Ty, index: &Operand) -> Result<(Ty, u64)> {
        let position = match (index.atom, index.ty) {
            (Atom::List(bracket, items), _) => {
                let lanes = self.elements(index, bracket, items)?;
                Some(&lanes[0]).filter(|first| lanes.iter().all(|lane| lane.atom == first.atom))
            }
            _ => Some(index),
        };
        let position = position.filter(|index| matches!(index.ty, Ty::Value(ty) if ty.element() == Type::I32));
        let position = position.and_then(|index| if index.atom == Atom::Zero { Some(0) } else { self.signed(index) });
        position.and_then(|position| self.types.member(ty, position as u64)).map_or_else(
            || {
                fail(
                    index.at,
                    format!("expected a constant `i32` that numbers a field of `{}`", self.types.display(ty)),
                )
            },
            Ok,
        )
    }
}

/// The low words of a decimal, `u0x` or `s0x` number.
fn wide_integer(text: &str, count: usize) -> Words {
    let (radix, digits) = if text.contains('x') { (16, &text[3..]) } else { (10, text.trim_start_matches('-')) };
    let mut words: Words = smallvec![0; count];
    for digit in digits.chars().filter_map(|digit| digit.to_digit(radix)) {
        let mut carry = u128::from(digit);
        for word in &mut words {
            carry += u128::from(*word) * u128::from(radix);
            (*word, carry) = (carry as u64, carry >> 64);
        }
    }
    if text.starts_with('-') {
        let mut carry = true;
        for word in &mut words {
            (*word, carry) = (!*word).overflowing_add(carry.into());
        }
    } else if let (true, Some(top)) = (text.starts_with('s'), words.iter().rposition(|&word| word != 0)) {
        // The highest set bit is the sign.
        words[top] |= !low_bits(64 - words[top].leading_zeros());
        words[top + 1..].fill(u64::MAX);
    }
    words
}

/// The bits of a double in another float type, if it has that very value.
fn narrow_float(bits: u64, ty: Type) -> Option<u64> {
    let value = f64::from_bits(bits);
    let (narrow, wide, fraction_bits) = match ty {
        Type::F64 => return Some(bits),
        Type::F32 => ((value as f32).to_bits().into(), f64::from(value as f32), 23),
        Type::F16 => (half::f16::from_f64(value).to_bits().into(), half::f16::from_f64(value).to_f64(), 10),
        _ => (half::bf16::from_f64(value).to_bits().into(), half::bf16::from_f64(value).to_f64(), 7),
    };
    if !value.is_nan() {
        return (wide == value).then_some(narrow);
    }
    // A conversion would make a signalling NaN quiet.
    let (sign, dropped) = (bits >> 63 << (ty.bits() - 1), 52 - fraction_bits);
    (bits & low_bits(dropped) == 0).then_some(sign | bits >> dropped & low_bits(ty.bits() - 1))
}
