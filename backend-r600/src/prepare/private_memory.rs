//! Gives private memory a home. An array lies in one channel of consecutive registers, where `AR` indexes it,
//! or else in scratch memory, a dword to a row. Both are addressed by dwords, so narrower accesses become fields.

use super::space;
use cranelift_entity::SecondaryMap;
use ranchero_ir::{
    Access, AccessFlags, AddressSpace, Builder, Error, Flags, Function, MemoryObject, Op, Result, Rewrite, StackSlotId,
    Type, Value,
};
use ranchero_passes::analysis::origins::{Origin, origins};
use ranchero_passes::improve::promote_stack_slots;
use ranchero_r600_isa::Channel;

/// The rows that a scratch instruction can address.
pub const MAX_SCRATCH_ROWS: u32 = 4096;
/// A longer indexed array is cheaper to reach through `AR` than by selects.
const MAX_SELECTED_DWORDS: u32 = 4;
/// Arrays begin after the registers that the hardware fills.
const KERNEL_INPUTS: u32 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Array {
    /// Its private address, in bytes.
    address: u32,
    pub dwords: u32,
    /// The first register or row.
    pub first: u32,
    /// `None` in scratch memory.
    pub channel: Option<Channel>,
}

#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// An access names its array as its object. Slots share one when their accesses cannot be told apart.
    pub arrays: SecondaryMap<StackSlotId, Array>,
    pub scratch_rows: u32,
}

impl Frame {
    pub fn register_dwords(&self) -> u32 {
        self.arrays.values().filter(|array| array.channel.is_some()).map(|array| array.dwords).sum()
    }

    pub fn array_of(&self, access: &Access) -> Array {
        if let MemoryObject::Stack(slot) = access.object { self.arrays[slot] } else { Array::default() }
    }
}

fn is_private(func: &Function, value: Value) -> bool {
    func[value].op.has_access() && func.access(value).space == AddressSpace::PRIVATE
}

/// Nothing else can see a lane's registers, so a volatile access to them is as good as a plain one.
pub fn promote_private_memory(func: &mut Function) -> Result<()> {
    let private = func.accesses.values_mut().filter(|access| access.space == AddressSpace::PRIVATE);
    private.for_each(|access| access.flags.remove(AccessFlags::VOLATILE));
    promote_stack_slots(func, MAX_SELECTED_DWORDS)
}

/// Replaces the addresses of stack slots by numbers, and makes each private access name its array.
pub fn lay_out_frame(func: &mut Function, max_registers: u32) -> Result<Frame> {
    let accesses: Vec<Value> =
        func.insts().filter(|&value| is_private(func, value) && func[value].op != Op::FENCE).collect();
    if accesses.is_empty() && func.stack_slots.is_empty() {
        return Ok(Frame::default());
    }
    let slot_of = |imm: u64| StackSlotId::from_u32(imm as u32);
    let objects =
        origins(
            func,
            |inst, _| if inst.op == Op::STACK_ADDRESS { Origin::One(slot_of(inst.imm)) } else { Origin::Mixed },
        );
    let object_of = |func: &Function, access: Value| objects[func[access].args[0]].known();
    let are_apart = accesses.iter().all(|&access| object_of(func, access).is_some());

    let mut used: Vec<_> = func
        .insts()
        .filter(|&value| func[value].op == Op::STACK_ADDRESS)
        .map(|value| slot_of(func[value].imm))
        .collect();
    used.sort_unstable();
    used.dedup();
    let location = func[accesses.first().copied().unwrap_or(func.terminator(func.entry()))].location;
    let too_large = || Error::new(location, format!("private memory is larger than {} bytes", 4 * MAX_SCRATCH_ROWS));
    let (mut frame, mut addresses, mut end) = (Frame::default(), SecondaryMap::<StackSlotId, u32>::new(), 0u64);
    for &slot in &used {
        let address = end.next_multiple_of(func.stack_slots[slot].align.max(4).into());
        end = address + u64::from(func.stack_slots[slot].size.max(1)).next_multiple_of(4);
        addresses[slot] = i32::try_from(end).map(|_| address as u32).map_err(|_| too_large())?;
    }
    let shared = StackSlotId::from_u32(0);
    for &value in &accesses {
        let slot = object_of(func, value).filter(|_| are_apart);
        let (address, bytes) = slot.map_or((0, end as u32), |slot| (addresses[slot], func.stack_slots[slot].size));
        frame.arrays[slot.unwrap_or(shared)] = Array { address, dwords: bytes.div_ceil(4).max(1), ..Array::default() };
        let access = Access { object: MemoryObject::Stack(slot.unwrap_or(shared)), ..*func.access(value) };
        func[value].imm = func.accesses.push(access).as_u32().into();
    }
    let inputs = if func.signature.convention.is_shader() { func.signature.parts().count() as u32 } else { 0 };
    frame.place_arrays(inputs.max(KERNEL_INPUTS), max_registers);
    if frame.scratch_rows > MAX_SCRATCH_ROWS {
        return Err(too_large());
    }
    func.rewrite(|b, value| {
        let (op, ty, imm) = (b.func[value].op, b.func[value].ty, b.func[value].imm);
        let address = (op == Op::STACK_ADDRESS).then(|| b.func.constant(ty, addresses[slot_of(imm)].into()));
        Ok(address.map_or(Rewrite::Keep, Rewrite::Replace))
    })?;
    Ok(frame)
}

impl Frame {
    /// The longest go first, each into the emptiest channel, while a quarter of the registers stays free.
    fn place_arrays(&mut self, first_register: u32, max_registers: u32) {
        let mut arrays: Vec<&mut Array> = self.arrays.values_mut().filter(|array| array.dwords > 0).collect();
        arrays.sort_by_key(|array| std::cmp::Reverse(array.dwords));
        let limit = max_registers.saturating_sub((max_registers / 4).max(6));
        let mut ends = [first_register; 4];
        for array in arrays {
            // Stores and fetches need X the most.
            let channel = Channel::ALL.into_iter().rev().min_by_key(|channel| ends[channel.index()]);
            array.channel = channel.filter(|channel| ends[channel.index()].saturating_add(array.dwords) <= limit);
            let end = array.channel.map_or(&mut self.scratch_rows, |channel| &mut ends[channel.index()]);
            array.first = *end;
            *end = end.saturating_add(array.dwords);
        }
    }
}

/// Afterwards each private access moves a dword, and its address counts dwords from the start of its array.
/// Accesses to different arrays may then have one address, so no pass that compares addresses may follow.
pub fn index_private_arrays(func: &mut Function, frame: &Frame) -> Result<()> {
    if frame.arrays.values().len() == 0 {
        return Ok(());
    }
    func.rewrite(|b, value| {
        if !matches!(b.func[value].op, Op::LOAD | Op::STORE) || !is_private(b.func, value) {
            return Ok(Rewrite::Keep);
        }
        let (inst, access) = (b.func[value].clone(), *b.func.access(value));
        let array = frame.array_of(&access);
        let offset = b.binary_constant(Op::ADD, inst.args[0], array.address.wrapping_neg().into());
        let two = b.i32(2);
        let flags = if access.align >= 4 { Flags::EXACT } else { Flags::empty() };
        let index = b.flagged(Op::LSHR, flags, Type::I32, &[offset, two]);
        let space = if array.channel.is_some() { space::REGISTERS } else { AddressSpace::PRIVATE };
        let whole = Access { space, bytes: 4, align: 4, flags: AccessFlags::empty(), ..access };
        Ok(match (inst.args.get(1), access.bytes) {
            (None, 4) => Rewrite::Replace(b.memory(Op::LOAD, inst.ty, &[index], whole)),
            (None, bytes) => {
                let op = if access.flags.contains(AccessFlags::SIGN_EXTEND) { Op::SBFE } else { Op::UBFE };
                let args =
                    [b.memory(Op::LOAD, Type::I32, &[index], whole), bit_offset(b, offset, &access), b.i32(8 * bytes)];
                Rewrite::Replace(b.op(op, Type::I32, &args))
            }
            (Some(&data), bytes) => {
                let data = if bytes == 4 { data } else { merged(b, index, whole, data, offset, &access) };
                b.memory(Op::STORE, Type::VOID, &[index, data], whole);
                Rewrite::Remove
            }
        })
    })
}

fn bit_offset(b: &mut Builder, offset: Value, access: &Access) -> Value {
    let byte = b.binary_constant(Op::AND, offset, if access.align >= 4 { 0 } else { 3 });
    b.binary_constant(Op::SHL, byte, 3)
}

/// The dword at `index`, with the field that the access covers replaced.
fn merged(b: &mut Builder, index: Value, whole: Access, data: Value, offset: Value, access: &Access) -> Value {
    let (old, shift) = (b.memory(Op::LOAD, Type::I32, &[index], whole), bit_offset(b, offset, access));
    let ones = b.i32((1 << (8 * access.bytes)) - 1);
    let (mask, field) = (b.binary(Op::SHL, ones, shift), b.binary(Op::SHL, data, shift));
    let difference = b.binary(Op::XOR, field, old);
    let difference = b.binary(Op::AND, difference, mask);
    b.binary(Op::XOR, difference, old)
}
