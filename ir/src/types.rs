//! The types of values: scalars and vectors of them, packed into one word.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AddressSpace(pub u8);

impl AddressSpace {
    pub const FLAT: Self = Self(0);
    pub const GLOBAL: Self = Self(1);
    pub const REGION: Self = Self(2);
    pub const LOCAL: Self = Self(3);
    pub const CONSTANT: Self = Self(4);
    pub const PRIVATE: Self = Self(5);
    pub const CONSTANT_32BIT: Self = Self(6);
    pub const MAX: Self = Self(31);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    Int,
    Float,
    BFloat,
    Pointer,
    /// Several results, each read with [`Op::PROJECT`](crate::Op::PROJECT).
    Tuple,
}

/// From the low bit: kind (3), scalar width (11), address space (5), lanes (13; zero for a scalar).
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Type(u32);

const LANE_SHIFT: u32 = 19;

impl Type {
    pub const MAX_BITS: u32 = 2047;
    pub const MAX_LANES: u32 = 8191;

    pub const VOID: Type = Type::scalar_of(Kind::Void, 0);
    pub const TUPLE: Type = Type::scalar_of(Kind::Tuple, 0);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const F16: Type = Type::scalar_of(Kind::Float, 16);
    pub const F32: Type = Type::scalar_of(Kind::Float, 32);
    pub const F64: Type = Type::scalar_of(Kind::Float, 64);
    pub const BF16: Type = Type::scalar_of(Kind::BFloat, 16);
    pub const V2I16: Type = Type::I16.vector(2);
    pub const V2F16: Type = Type::F16.vector(2);

    const fn scalar_of(kind: Kind, bits: u32) -> Type {
        assert!(bits <= Type::MAX_BITS);
        Type(kind as u32 | bits << 3)
    }

    pub const fn int(bits: u32) -> Type {
        Type::scalar_of(Kind::Int, bits)
    }

    pub const fn pointer(space: AddressSpace, bits: u32) -> Type {
        assert!(space.0 <= AddressSpace::MAX.0);
        Type(Type::scalar_of(Kind::Pointer, bits).0 | (space.0 as u32) << 14)
    }

    /// A vector of this type's element; zero lanes give the element itself.
    pub const fn vector(self, lanes: u32) -> Type {
        assert!(lanes <= Type::MAX_LANES);
        Type(self.element().0 | lanes << LANE_SHIFT)
    }

    /// `i32` for one, and a vector of `i32` for more.
    pub const fn dwords(count: u32) -> Type {
        if count == 1 { Type::I32 } else { Type::I32.vector(count) }
    }

    /// The same shape with another element.
    pub const fn with_element(self, element: Type) -> Type {
        element.vector(self.0 >> LANE_SHIFT)
    }

    pub const fn element(self) -> Type {
        Type(self.0 & ((1 << LANE_SHIFT) - 1))
    }

    /// The element's kind.
    pub const fn kind(self) -> Kind {
        match self.0 & 7 {
            0 => Kind::Void,
            1 => Kind::Int,
            2 => Kind::Float,
            3 => Kind::BFloat,
            4 => Kind::Pointer,
            _ => Kind::Tuple,
        }
    }

    pub const fn is_vector(self) -> bool {
        self.0 >> LANE_SHIFT != 0
    }

    /// One for a scalar.
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> LANE_SHIFT } else { 1 }
    }

    pub const fn element_bits(self) -> u32 {
        self.0 >> 3 & Type::MAX_BITS
    }

    pub const fn bits(self) -> u32 {
        self.element_bits() * self.lanes()
    }

    /// The bytes that a store writes.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The 32-bit registers that hold the value.
    pub const fn dword_count(self) -> u32 {
        self.bits().div_ceil(32)
    }

    pub const fn is_int(self) -> bool {
        matches!(self.kind(), Kind::Int)
    }

    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float | Kind::BFloat)
    }

    pub const fn is_pointer(self) -> bool {
        matches!(self.kind(), Kind::Pointer)
    }

    pub const fn address_space(self) -> AddressSpace {
        AddressSpace((self.0 >> 14 & 31) as u8)
    }

    /// The same shape, with integer elements of the same width.
    pub const fn as_int(self) -> Type {
        self.with_element(Type::int(self.element_bits()))
    }

    /// Ones in the low `bits()` bits, of at most 64.
    pub const fn mask(self) -> u64 {
        low_bits(self.bits())
    }

    /// Reads a name as [`Display`](fmt::Display) prints it; pointers have none.
    pub fn from_name(name: &str) -> Option<Type> {
        if let Some(rest) = name.strip_prefix('v').filter(|_| name != "void") {
            let (lanes, element) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            let lanes = lanes.parse().ok().filter(|lanes| (1..=Type::MAX_LANES).contains(lanes))?;
            return Some(Type::from_name(element)?.vector(lanes));
        }
        match name {
            "void" => Some(Type::VOID),
            "f16" => Some(Type::F16),
            "f32" => Some(Type::F32),
            "f64" => Some(Type::F64),
            "bf16" => Some(Type::BF16),
            _ => name.strip_prefix('i')?.parse().ok().filter(|bits| (1..=Type::MAX_BITS).contains(bits)).map(Type::int),
        }
    }
}

/// Ones in the low `count` bits, of at most 64.
pub const fn low_bits(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// The signed value of the low `bits` bits.
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    if bits == 0 || bits >= 64 { value as i64 } else { (value << (64 - bits)) as i64 >> (64 - bits) }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_vector() {
            write!(f, "v{}", self.lanes())?;
        }
        match self.kind() {
            Kind::Void => f.write_str("void"),
            Kind::Tuple => f.write_str("tuple"),
            Kind::Int => write!(f, "i{}", self.element_bits()),
            Kind::Float => write!(f, "f{}", self.element_bits()),
            Kind::BFloat => f.write_str("bf16"),
            Kind::Pointer => write!(f, "p{}", self.address_space().0),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
