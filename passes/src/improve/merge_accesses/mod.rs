//! Merges loads, and stores, of neighbouring bytes within a block into wider ones. Loads move up to the first of
//! those that they merge with, and stores down to the last. Addresses are a shared base plus a constant by now.

mod cover;
mod groups;
mod runs;

use crate::analysis::divergence::Sources;
use crate::bit_fields::{build_dwords, read_field, reinterpret, scalar_to_dwords, shift};
use crate::edit::{Replacements, Values, apply_replacements};
use crate::target::Target;
use groups::{Group, Grouper, Member};
use ranchero_ir::{Access, AccessFlags, Block, Builder, Flags, Function, MemoryObject, Op, Type, Value};
use runs::Run;

#[derive(Clone, Copy)]
pub struct MergeLimits {
    /// For a target that loads up to 16 dwords at once where all lanes read one address: what makes lanes differ.
    pub scalar_loads: Option<Sources>,
    /// Whether local memory has [`Op::LOAD_PAIR`] and [`Op::STORE_PAIR`].
    pub has_local_pairs: bool,
}

/// Instructions to put in front of the one at a position of the block.
type Insertions = Vec<(usize, Vec<Value>)>;

pub fn merge_accesses(func: &mut Function, target: &dyn Target, limits: MergeLimits) {
    if func.accesses.is_empty() {
        return;
    }
    let mut grouper = Grouper::new(func, limits.scalar_loads);
    let mut merger = Merger { target, limits, replacements: Replacements::new(), is_merged: Vec::new() };
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        // One kind at a time, so that a rising load and a sinking store cannot pass each other unchecked.
        for op in [Op::LOAD, Op::STORE] {
            let groups = grouper.groups(func, block, op);
            if !groups.is_empty() {
                merger.merge_in_block(func, block, op, groups);
            }
        }
    }
    apply_replacements(func, &merger.replacements);
}

struct Merger<'a> {
    target: &'a dyn Target,
    limits: MergeLimits,
    replacements: Replacements,
    /// By position in the block at hand.
    is_merged: Vec<bool>,
}

impl Merger<'_> {
    fn merge_in_block(&mut self, func: &mut Function, block: Block, op: Op, groups: Vec<Group>) {
        let old = std::mem::take(&mut func[block].insts);
        self.is_merged.clear();
        self.is_merged.resize(old.len(), false);
        let mut insertions = Insertions::new();
        for mut group in groups {
            group.members.sort_by_key(|member| member.offset);
            let location = func[group.members[0].value].location;
            let b = &mut Builder::new(func, block, location);
            if group.is_scalar {
                self.merge_scalar_loads(b, &group, &mut insertions);
                continue;
            }
            let runs = runs::contiguous(&group.members, op == Op::STORE, self.target);
            for merge in runs::paired(runs, self.limits.has_local_pairs, self.target) {
                let positions = || merge.runs.iter().flat_map(|run| run.members).map(|member| member.position);
                if positions().count() > 1 {
                    self.emit(b, op, group.base, &merge.runs, merge.anchor);
                    positions().for_each(|position| self.is_merged[position] = true);
                    let position = if op == Op::LOAD { positions().min() } else { positions().max() };
                    insertions.push((position.unwrap_or(0), std::mem::take(&mut b.func[block].insts)));
                }
            }
        }
        insertions.sort_by_key(|&(position, _)| position);
        let mut insertions = insertions.into_iter().peekable();
        let insts = &mut func[block].insts;
        for (position, value) in old.into_iter().enumerate() {
            while let Some((_, inserted)) = insertions.next_if(|&(at, _)| at == position) {
                insts.extend(inserted);
            }
            if !self.is_merged[position] {
                insts.push(value);
            }
        }
    }

    /// One access for one run, or a pair for two whose offsets count from `anchor`.
    fn emit(&mut self, b: &mut Builder, op: Op, base: Option<Value>, runs: &[Run], anchor: i64) {
        let mut args = Values::from_slice(&[address(b, base, anchor, &runs[0].members[0])]);
        let mut access = runs[0].access;
        let dword = dword_type(b.func, runs);
        if op == Op::STORE {
            for run in runs {
                let dwords = stored_dwords(b, run, dword);
                args.push(build_dwords(b, &dwords));
            }
        }
        if let [first, second] = runs {
            access = Access { align: first.access.bytes, ..combined(first.access, &second.access) };
            args.extend(runs.iter().map(|run| b.i32((run.offset - anchor) as u32)));
        }
        if op == Op::STORE {
            b.memory(if runs.len() == 1 { op } else { Op::STORE_PAIR }, Type::VOID, &args, access);
            return;
        }
        let ty = Type::dwords(runs.len() as u32 * access.bytes / 4).with_element(dword);
        let loaded = b.memory(if runs.len() == 1 { op } else { Op::LOAD_PAIR }, ty, &args, access);
        let dwords = dwords_of(b, loaded, dword);
        for (run, dwords) in runs.iter().zip(dwords.chunks(access.bytes as usize / 4)) {
            run.members.iter().for_each(|member| self.replace_load(b, member, dwords, member.offset - run.offset));
        }
    }

    fn merge_scalar_loads(&mut self, b: &mut Builder, group: &Group, insertions: &mut Insertions) {
        for cluster in cover::clusters(&group.members) {
            let members = &cluster.members;
            if cluster.loads.len() == 1
                && members.len() == 1
                && members[0].access.bytes == 4 * cluster.loads[0].len() as u32
            {
                continue;
            }
            let mut access = members.iter().fold(members[0].access, |access, member| combined(access, &member.access));
            access.flags -= AccessFlags::SIGN_EXTEND;
            let mut dwords =
                vec![b.func.undef(Type::I32); cluster.loads.iter().map(|load| load.end).max().unwrap_or(0)];
            for load in &cluster.loads {
                let address = address(b, group.base, cluster.origin + 4 * load.start as i64, &members[0]);
                let access = Access { bytes: 4 * load.len() as u32, align: 4, ..access };
                let loaded = b.memory(Op::LOAD, Type::dwords(load.len() as u32), &[address], access);
                dwords[load.clone()].copy_from_slice(&dwords_of(b, loaded, Type::I32));
            }
            for member in members {
                self.replace_load(b, member, &dwords, member.offset - cluster.origin);
                self.is_merged[member.position] = true;
            }
            let first = members.iter().map(|member| member.position).min().unwrap_or(0);
            insertions.push((first, std::mem::take(&mut b.func.blocks[b.block].insts)));
        }
    }

    fn replace_load(&mut self, b: &mut Builder, member: &Member, dwords: &[Value], offset: i64) {
        let (ty, bits, offset) = (b.func[member.value].ty, 8 * member.access.bytes, 8 * offset as u32);
        let read = |b: &mut Builder, offset: u32, ty: Type| match dwords[offset as usize / 32] {
            float if b.func[float].ty == Type::F32 => float,
            _ => read_field(b, dwords, offset, ty),
        };
        let value = if ty.is_vector() {
            let lanes: Values = (0..ty.lanes()).map(|lane| read(b, offset + 32 * lane, ty.element())).collect();
            b.op(Op::BUILD, ty, &lanes)
        } else if bits >= 32 {
            read(b, offset, ty)
        } else if member.access.flags.contains(AccessFlags::SIGN_EXTEND) {
            let field = [dwords[offset as usize / 32], b.i32(offset % 32), b.i32(bits)];
            b.op(Op::SBFE, ty, &field)
        } else {
            let shifted = b.binary_constant(Op::LSHR, dwords[offset as usize / 32], (offset % 32).into());
            b.binary_constant(Op::AND, shifted, (1 << bits) - 1)
        };
        self.replacements[member.value] = value.into();
    }
}

/// `like` is a member whose address has the same base.
fn address(b: &mut Builder, base: Option<Value>, offset: i64, like: &Member) -> Value {
    let ty = b.func[b.func[like.value].args[0]].ty;
    let constant = b.func.constant(ty, offset as u64);
    match base {
        None => constant,
        Some(base) if offset == 0 => base,
        Some(base) => {
            let flags = if like.may_wrap || offset < 0 { Flags::empty() } else { Flags::NUW | Flags::INBOUNDS };
            b.flagged(Op::ADD, flags, ty, &[base, constant])
        }
    }
}

/// Floats stay floats, which spares the later passes a cast of each.
fn dword_type(func: &Function, runs: &[Run]) -> Type {
    let holds_floats = |run: &Run| {
        run.members.iter().all(|member| {
            let inst = &func[member.value];
            let ty = if inst.op == Op::STORE { func[inst.args[1]].ty } else { inst.ty };
            ty.element() == Type::F32 && (member.offset - run.offset) % 4 == 0
        })
    };
    if runs.iter().all(holds_floats) { Type::F32 } else { Type::I32 }
}

fn stored_dwords(b: &mut Builder, run: &Run, dword: Type) -> Values {
    let mut dwords = Values::new();
    for member in run.members {
        let (data, bits) = (b.func[member.value].args[1], 8 * member.access.bytes);
        if bits >= 32 {
            dwords.extend(dwords_of(b, data, dword));
            continue;
        }
        let skipped = 8 * (member.offset - run.offset) as u32 % 32;
        let field = if skipped + bits == 32 { data } else { b.binary_constant(Op::AND, data, (1 << bits) - 1) };
        let placed = shift(b, Op::SHL, field, skipped);
        let dword = match (skipped > 0).then(|| dwords.pop()).flatten() {
            Some(lower) => b.flagged(Op::OR, Flags::DISJOINT, Type::I32, &[lower, placed]),
            None => placed,
        };
        dwords.push(dword);
    }
    dwords
}

fn dwords_of(b: &mut Builder, value: Value, dword: Type) -> Values {
    let ty = b.func[value].ty;
    if ty == dword {
        return Values::from_slice(&[value]);
    } else if !ty.is_vector() {
        return scalar_to_dwords(b, value, Op::ANYEXT);
    }
    let lane = |index| {
        let lane = match &b.func[value] {
            built if built.op == Op::BUILD => built.args[index as usize],
            _ => b.extract(value, index),
        };
        reinterpret(b, lane, dword)
    };
    (0..ty.lanes()).map(lane).collect()
}

/// What holds of both, with the size and alignment of the first.
fn combined(a: Access, b: &Access) -> Access {
    Access {
        flags: a.flags & b.flags,
        object: if a.object == b.object { a.object } else { MemoryObject::Unknown },
        types: a.types | b.types,
        scopes: a.scopes & b.scopes,
        excluded_scopes: a.excluded_scopes & b.excluded_scopes,
        ..a
    }
}
