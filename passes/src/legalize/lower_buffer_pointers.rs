//! Lowers GCN's buffer fat pointers, which are a 32-bit offset below a 128-bit buffer resource. Each becomes a vector
//! of five dwords, so that a uniform resource stays apart from a divergent offset, and its accesses become buffer
//! operations.

use super::split_accesses::{load_in_pieces, store_in_pieces};
use crate::bit_fields::build_dwords;
use crate::edit::{Values, mentions};
use crate::target::Target;
use ranchero_ir::{Access, AccessFlags, AddressSpace, Builder, Error, Function, Op, Result, Rewrite, Type, Value};

const FAT: Type = Type::pointer(AddressSpace(7), 160);
const WORDS: Type = Type::dwords(5);

pub fn lower_buffer_pointers(func: &mut Function, target: &dyn Target) -> Result<()> {
    if !mentions(func, |inst| inst.ty.element() == FAT) {
        return Ok(());
    }
    let undef = func.undef(WORDS);
    let mut is_fat = func.value_table(false);
    func.values.iter().for_each(|(value, inst)| is_fat[value] = inst.ty == FAT);
    func.rewrite(|b, value| {
        for index in 0..b.func[value].args.len() {
            let arg = b.func[value].args[index];
            if is_fat[arg] && b.func[arg].op == Op::UNDEF {
                b.func[value].args[index] = undef;
            }
        }
        let inst = b.func[value].clone();
        if inst.ty.is_vector() && inst.ty.element() == FAT {
            return Err(Error::new(b.location, "vectors of buffer fat pointers are not supported"));
        }
        let ty = if inst.ty == FAT { WORDS } else { inst.ty };
        let takes_fat = inst.args.first().is_some_and(|&first| b.func[first].ty == WORDS);
        Ok(Rewrite::Replace(match inst.op {
            Op::PTRADD if is_fat[value] => {
                let (offset, bytes) = (b.extract(inst.args[0], 0), b.resize(inst.args[1], Type::I32, Op::SEXT));
                let (offset, lane) = (b.binary(Op::ADD, offset, bytes), b.i32(0));
                b.op(Op::INSERT, WORDS, &[inst.args[0], offset, lane])
            }
            Op::ADDRSPACECAST if is_fat[value] && b.func[inst.args[0]].ty.bits() == 128 => {
                let resource = b.bitcast(inst.args[0], Type::dwords(4));
                let mut words = Values::from_slice(&[b.i32(0)]);
                words.extend((0..4).map(|lane| b.extract(resource, lane)));
                build_dwords(b, &words)
            }
            Op::ADDRSPACECAST if is_fat[value] || takes_fat => {
                return Err(Error::new(b.location, "only a buffer resource can be cast to a buffer fat pointer"));
            }
            op if op.is_integer_comparison() && takes_fat && !ty.is_vector() => {
                let [left, right] = [inst.args[0], inst.args[1]].map(|words| b.bitcast(words, FAT.as_int()));
                b.compare(op, left, right)
            }
            Op::LOAD | Op::STORE | Op::ATOMIC | Op::CMPXCHG if takes_fat => lower_access(b, value, ty, target)?,
            _ => {
                b.func[value].ty = ty;
                return Ok(Rewrite::Keep);
            }
        }))
    })?;
    for signature in func.signatures.values_mut().chain([&mut func.signature]) {
        let parts = signature.params.iter_mut().chain([&mut signature.result]).flat_map(|param| &mut param.parts);
        parts.filter(|part| part.ty == FAT).for_each(|part| part.ty = WORDS);
    }
    Ok(())
}

fn lower_access(b: &mut Builder, value: Value, ty: Type, target: &dyn Target) -> Result<Value> {
    const SLC: u32 = 2;
    let (op, args) = (b.func[value].op, b.func[value].args.clone());
    let whole = Access { space: AddressSpace::GLOBAL, ..*b.func.access(value) };
    let words: Values = (0..5).map(|lane| b.extract(args[0], lane)).collect();
    let (resource, zero) = (build_dwords(b, &words[1..]), b.i32(0));
    let policy = b.i32(if whole.flags.contains(AccessFlags::NONTEMPORAL) { SLC } else { 0 });
    let operation = |b: &mut Builder, op: Op, ty: Type, offset: u32, access: Access, data: &[Value]| {
        let offset = b.binary_constant(Op::ADD, words[0], offset.into());
        b.memory(op, ty, &[&[resource, zero, offset, zero, zero, policy, zero], data].concat(), access)
    };
    Ok(match op {
        Op::LOAD => load_in_pieces(b, ty, whole, target, |b, offset, piece, ty| {
            operation(b, Op::BUFFER_LOAD, ty, offset, piece, &[])
        }),
        Op::STORE => {
            store_in_pieces(b, args[1], whole, target, |b, offset, piece, data| {
                operation(b, Op::BUFFER_STORE, Type::VOID, offset, piece, &[data]);
            });
            zero
        }
        _ if !target.has_atomic(op, ty, &whole) => {
            return Err(Error::new(b.location, format!("{} has no such atomic on {ty} in a buffer", target.name())));
        }
        Op::ATOMIC => operation(b, Op::BUFFER_ATOMIC, ty, 0, whole, &args[1..]),
        _ => operation(b, Op::BUFFER_CMPXCHG, ty, 0, whole, &[args[2], args[1]]),
    })
}
