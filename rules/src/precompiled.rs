//! Built-in rules are compiled when the compiler is built, into an image for each kind of processor. A
//! run decodes only the rules that its instructions could match, so start-up does not grow with the library.

use crate::rule::{Rule, TypeFilter};
use crate::{BucketId, Library, Machine, RuleError, RuleFile};
use ranchero_ir::{Error, Type};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

const WELL_FORMED: &str = "the build wrote the image";

#[derive(Default, Serialize, Deserialize)]
pub struct Image<'a> {
    #[serde(borrow)]
    pub helpers: Vec<&'a str>,
    pub rule_count: usize,
    /// An encoded list of [`RuleSource`](crate::RuleSource), which only messages and tools need.
    pub sources: &'a [u8],
    /// Each is an encoded list of [`Entry`].
    pub buckets: Vec<(BucketId, &'a [u8])>,
}

/// The rule's number in the image, its root type and operand operations, and the encoded rule.
type Entry<'a> = (u32, TypeFilter, u64, &'a [u8]);

/// A rule, with what can be tested before it is decoded.
pub struct Candidate {
    pub source: u32,
    /// The [`Shape::type_bit`] of each type that the root may have.
    type_bits: u16,
    root_type: TypeFilter,
    operand_ops: u64,
    /// Empty for a rule that was read as text.
    pub(crate) encoded: &'static [u8],
    rule: OnceLock<Box<Rule>>,
}

/// What decides, without a branch for most rules, whether a rule is worth trying on a node.
#[derive(Clone, Copy)]
pub struct Shape {
    ty: Type,
    type_bit: u16,
    operand_ops: u64,
}

const COMMON_TYPES: [Type; 8] =
    [Type::I32, Type::F32, Type::I1, Type::I64, Type::VOID, Type::F64, Type::F16, Type::V2F16];
const RARE_TYPE: u16 = 1 << COMMON_TYPES.len();

impl Shape {
    #[inline]
    pub fn new(ty: Type, operand_ops: u64) -> Shape {
        let type_bit = COMMON_TYPES.iter().position(|&common| common == ty).map_or(RARE_TYPE, |index| 1 << index);
        Shape { ty, type_bit, operand_ops }
    }
}

impl Candidate {
    fn new(source: u32, root_type: TypeFilter, operand_ops: u64, encoded: &'static [u8]) -> Candidate {
        let type_bits = (0..)
            .zip(COMMON_TYPES)
            .fold(RARE_TYPE, |bits, (index, ty)| bits | u16::from(root_type.accepts(ty)) << index);
        Candidate { source, type_bits, root_type, operand_ops, encoded, rule: OnceLock::new() }
    }

    #[inline]
    pub fn may_match(&self, shape: Shape) -> bool {
        self.operand_ops & !shape.operand_ops | u64::from(shape.type_bit & !self.type_bits) == 0
            && (shape.type_bit != RARE_TYPE || self.root_type.accepts(shape.ty))
    }

    #[inline]
    pub fn rule(&self) -> &Rule {
        self.rule.get_or_init(|| {
            Box::new(Rule { source: self.source, ..postcard::from_bytes(self.encoded).expect(WELL_FORMED) })
        })
    }

    /// `numbers` has each rule's number in the library, unless it is disabled.
    pub fn decode_all(bucket: &'static [u8], numbers: &[Option<u32>]) -> impl Iterator<Item = Candidate> {
        decode::<Vec<Entry>>(bucket).into_iter().filter_map(|(number, root_type, operand_ops, encoded)| {
            Some(Candidate::new(numbers[number as usize]?, root_type, operand_ops, encoded))
        })
    }
}

impl From<Rule> for Candidate {
    fn from(rule: Rule) -> Candidate {
        let Rule { source, root_type, operand_ops, .. } = rule;
        Candidate { rule: Box::new(rule).into(), ..Candidate::new(source, root_type, operand_ops, &[]) }
    }
}

/// No bytes stand for an empty list or image.
pub fn decode<T: Default + Deserialize<'static>>(bytes: &'static [u8]) -> T {
    if bytes.is_empty() { T::default() } else { postcard::from_bytes(bytes).expect(WELL_FORMED) }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("a vector takes any bytes")
}

fn image_of(library: &Library) -> Result<Vec<u8>, RuleError> {
    let mut by_bucket = BTreeMap::<BucketId, Vec<(Rule, Vec<u8>)>>::new();
    for rule in library.compile_all()? {
        let (id, encoded) = (BucketId::new(library.rules()[rule.source as usize].phase, rule.root_op()), encode(&rule));
        by_bucket.entry(id).or_default().push((rule, encoded));
    }
    let encode_bucket = |rules: &Vec<(Rule, Vec<u8>)>| {
        encode(
            &rules
                .iter()
                .map(|(rule, bytes)| (rule.source, rule.root_type, rule.operand_ops, &bytes[..]))
                .collect::<Vec<Entry>>(),
        )
    };
    let buckets: Vec<Vec<u8>> = by_bucket.values().map(encode_bucket).collect();
    Ok(encode(&Image {
        helpers: library.scope().helpers.iter().map(String::as_str).collect(),
        rule_count: library.rules().len(),
        sources: &encode(&library.rules()),
        buckets: by_bucket.keys().copied().zip(buckets.iter().map(Vec::as_slice)).collect(),
    }))
}

/// For a build script: writes `rule_images.rs`, which is a `&[(u64, &[u8])]` of each kind of machine with its image.
pub fn write_images<M: Machine + 'static>(
    machines: impl Iterator<Item = M>,
    kind: fn(&M) -> u64,
    files: &[RuleFile],
) -> Result<(), Box<dyn std::error::Error>> {
    let kinds: BTreeMap<u64, M> = machines.map(|machine| (kind(&machine), machine)).collect();
    let row = |(kind, machine)| {
        let image = image_of(&Library::new(Arc::new(machine), files.to_vec(), &[])?)?;
        Ok(format!("({kind}, b\"{}\"),\n", image.escape_ascii()))
    };
    let rows = kinds.into_iter().map(row).collect::<Result<String, RuleError>>().map_err(Error::from)?;
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("rule_images.rs"), format!("&[\n{rows}]"))?)
}

pub mod flag_bits {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<F: bitflags::Flags<Bits: Serialize>, S: Serializer>(flags: &F, to: S) -> Result<S::Ok, S::Error> {
        flags.bits().serialize(to)
    }

    pub fn deserialize<'a, F: bitflags::Flags<Bits: Deserialize<'a>>, D: Deserializer<'a>>(
        from: D,
    ) -> Result<F, D::Error> {
        F::Bits::deserialize(from).map(F::from_bits_retain)
    }
}
