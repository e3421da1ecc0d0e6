//! What an integer's bits are known to be, given what its operands' are.

use crate::{Flags, Op, Type, low_bits, sign_extend};

/// About a scalar integer of at most 64 bits. It holds whenever the value is not poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
    pub width: u8,
    /// How many leading bits equal the sign bit, itself included.
    pub sign_bits: u8,
}

impl KnownBits {
    pub fn unknown(ty: Type) -> Self {
        KnownBits { zeros: 0, ones: 0, width: ty.bits().clamp(1, 64) as u8, sign_bits: 1 }
    }

    pub fn constant(ty: Type, bits: u64) -> Self {
        KnownBits::unknown(ty).with(!bits, bits, 1)
    }

    pub fn at_most(ty: Type, greatest: u64) -> Self {
        KnownBits::unknown(ty).with(!low_bits(64 - greatest.leading_zeros()), 0, 1)
    }

    /// Adds to what is known.
    pub fn with(self, zeros: u64, ones: u64, sign_bits: u32) -> Self {
        let (width, mask) = (u32::from(self.width), self.mask());
        let zeros = (self.zeros | zeros) & mask;
        let ones = (self.ones | ones) & mask & !zeros;
        let leading = (zeros << (64 - width)).leading_ones().max((ones << (64 - width)).leading_ones());
        KnownBits { zeros, ones, sign_bits: sign_bits.max(leading).clamp(self.sign_bits.into(), width) as u8, ..self }
    }

    /// What holds of a value that may be either.
    pub fn either(self, other: Self) -> Self {
        let sign_bits = self.sign_bits.min(other.sign_bits);
        KnownBits { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, sign_bits, ..self }
    }

    fn mask(self) -> u64 {
        low_bits(self.width.into())
    }

    pub fn as_constant(self) -> Option<u64> {
        (self.zeros | self.ones == self.mask()).then_some(self.ones)
    }

    /// The greatest unsigned value, which also has every bit that may be set.
    pub fn greatest(self) -> u64 {
        !self.zeros & self.mask()
    }

    /// The bits that hold the value, read as unsigned.
    pub fn unsigned_bits(self) -> u32 {
        64 - self.greatest().leading_zeros()
    }

    /// The bits that hold the value, read as signed.
    pub fn signed_bits(self) -> u32 {
        u32::from(self.width - self.sign_bits) + 1
    }

    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    pub fn is_non_negative(self) -> bool {
        self.unsigned_bits() < self.width.into()
    }

    /// The bits of the result of a pure operation. `operand` gives those of each operand.
    #[inline]
    pub fn of(op: Op, flags: Flags, ty: Type, operand: impl Fn(usize) -> KnownBits) -> KnownBits {
        let unknown = KnownBits::unknown(ty);
        if !ty.is_int() || ty.is_vector() || ty.bits() > 64 {
            return unknown;
        }
        let width = ty.bits();
        match op {
            Op::SELECT => operand(1).either(operand(2)),
            Op::ZEXT | Op::SEXT | Op::TRUNC | Op::HIGH => operand(0).converted(op, flags, unknown),
            Op::CTPOP | Op::CTLZ | Op::CTTZ => KnownBits::at_most(ty, width.into()),
            Op::ABS if operand(0).sign_bits > 1 => unknown.with(!low_bits(operand(0).signed_bits()), 0, 1),
            Op::UBFE => match (operand(1).as_constant(), operand(2).as_constant()) {
                (Some(at), Some(bits)) => {
                    unknown.with(operand(0).zeros >> (at & 31) | !low_bits(bits as u32 & 31), 0, 1)
                }
                _ => unknown,
            },
            Op::SBFE => unknown.with(0, 0, operand(2).as_constant().map_or(1, |bits| 33 - (bits as u32 & 31))),
            Op::PAIR => {
                let (low, high) = (operand(0), operand(1));
                unknown.with(low.zeros | high.zeros << 32, low.ones | high.ones << 32, high.sign_bits.into())
            }
            _ if (Op::ADD..=Op::SMAX).contains(&op) || matches!(op, Op::UMUL24 | Op::SMUL24) => {
                KnownBits::of_binary(op, flags, operand(0), operand(1), unknown)
            }
            _ => unknown,
        }
    }

    fn converted(self, op: Op, flags: Flags, result: KnownBits) -> KnownBits {
        let (from, to, sign_bits) = (u32::from(self.width), u32::from(result.width), u32::from(self.sign_bits));
        match op {
            Op::ZEXT => {
                result.with(self.zeros | !low_bits(from - u32::from(flags.contains(Flags::NNEG))), self.ones, 1)
            }
            Op::SEXT => {
                let extend = |bits| sign_extend(bits, from) as u64;
                result.with(extend(self.zeros), extend(self.ones), sign_bits + to - from)
            }
            Op::HIGH => result.with(self.zeros >> 32, self.ones >> 32, sign_bits),
            // Nothing is recorded about an integer wider than 64 bits.
            _ => result.with(self.zeros, self.ones, (sign_bits + to).saturating_sub(from)),
        }
    }

    fn of_binary(op: Op, flags: Flags, a: KnownBits, b: KnownBits, result: KnownBits) -> KnownBits {
        let width = u32::from(result.width);
        let common_sign_bits = u32::from(a.sign_bits.min(b.sign_bits));
        let below = |greatest: u64| !low_bits(64 - greatest.leading_zeros());
        let stays_non_negative = flags.contains(Flags::NSW) && a.is_non_negative() && b.is_non_negative();
        let sign_if_non_negative = u64::from(stays_non_negative) << (width - 1);
        let amount = b.as_constant().filter(|&amount| amount < width.into()).map(|amount| amount as u32);
        match (op, amount) {
            (Op::AND, _) => result.with(a.zeros | b.zeros, a.ones & b.ones, common_sign_bits),
            (Op::OR, _) => result.with(a.zeros & b.zeros, a.ones | b.ones, common_sign_bits),
            (Op::XOR, _) => {
                result.with(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros, common_sign_bits)
            }
            (Op::ADD | Op::SUB, _) => {
                // A bit is known where the least and the greatest sum have the same carry into it.
                let (zeros, ones, carry) = if op == Op::ADD { (b.zeros, b.ones, 0) } else { (b.ones, b.zeros, 1) };
                let greatest = (!a.zeros).wrapping_add(!zeros).wrapping_add(carry);
                let least = a.ones.wrapping_add(ones).wrapping_add(carry);
                let known_carries = !(greatest ^ a.zeros ^ zeros) | least ^ a.ones ^ ones;
                let known = (a.zeros | a.ones) & (zeros | ones) & known_carries;
                let extra = match op {
                    Op::ADD => sign_if_non_negative,
                    _ if flags.contains(Flags::NUW) => below(a.greatest()),
                    _ => 0,
                };
                result.with(!greatest & known | extra, least & known, common_sign_bits - 1)
            }
            (Op::MUL, _) => {
                let high = a.greatest().checked_mul(b.greatest()).map_or(0, below);
                let low = low_bits(a.trailing_zeros() + b.trailing_zeros());
                result.with(
                    high | low | sign_if_non_negative,
                    0,
                    (width + 1).saturating_sub(a.signed_bits() + b.signed_bits()),
                )
            }
            (Op::UMUL24 | Op::SMUL24, _) if a.unsigned_bits().max(b.unsigned_bits()) < 24 => {
                KnownBits::of_binary(Op::MUL, Flags::empty(), a, b, result)
            }
            (Op::UMULHI, _) => {
                result.with(below(((u128::from(a.greatest()) * u128::from(b.greatest())) >> width) as u64), 0, 1)
            }
            (Op::UDIV, _) => result.with(below(a.greatest() / b.ones.max(1)), 0, 1),
            (Op::UREM, _) => result.with(below(a.greatest().min(b.greatest().wrapping_sub(1))), 0, 1),
            (Op::SDIV, _) => result.with(0, 0, u32::from(a.sign_bits) - 1),
            (Op::SREM, _) => result.with(0, 0, a.sign_bits.max(b.sign_bits).into()),
            (Op::SHL, Some(amount)) => {
                let sign = if flags.contains(Flags::NSW) { a.zeros & 1 << (width - 1) } else { 0 };
                let sign_bits = u32::from(a.sign_bits).saturating_sub(amount);
                result.with(a.zeros << amount | low_bits(amount) | sign, a.ones << amount, sign_bits)
            }
            (Op::SHL, None) => {
                let high = !low_bits(a.unsigned_bits() + b.greatest().min(64) as u32);
                result.with(low_bits(a.trailing_zeros()) | high, 0, 1)
            }
            (Op::LSHR, Some(amount)) => result.with(!(a.greatest() >> amount), a.ones >> amount, 1),
            (Op::LSHR, None) => result.with(below(a.greatest()), 0, 1),
            (Op::ASHR, Some(amount)) => {
                let shift = |bits| (sign_extend(bits, width) >> amount) as u64;
                result.with(shift(a.zeros), shift(a.ones), u32::from(a.sign_bits) + amount)
            }
            (Op::ASHR, None) => result.with(0, 0, a.sign_bits.into()),
            (Op::UMIN, _) => a.either(b).with(below(a.greatest().min(b.greatest())), 0, 1),
            (Op::SMAX, _) if a.is_non_negative() || b.is_non_negative() => a.either(b).with(1 << (width - 1), 0, 1),
            (Op::SMIN, _) if a.is_non_negative() && b.is_non_negative() => {
                KnownBits::of_binary(Op::UMIN, flags, a, b, result)
            }
            (Op::UMAX | Op::SMAX | Op::SMIN, _) => a.either(b),
            _ => result,
        }
    }
}
