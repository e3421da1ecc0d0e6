//! Operations that read other lanes of the wave. What an inactive lane holds is unknown.

use super::{Cell, Frame, Result, undefined};
use ranchero_ir::{Inst, Op, Value};

pub fn is_cross_lane(op: Op) -> bool {
    matches!(op, Op::BALLOT | Op::READFIRSTLANE | Op::READLANE | Op::DS_SWIZZLE | Op::DS_BPERMUTE | Op::UPDATE_DPP)
        || matches!(op, Op::WRITELANE | Op::INVERSE_BALLOT | Op::SET_INACTIVE | Op::STRICT_WWM)
}

/// What an operation takes in an SGPR must be the same in the lanes of a wave.
pub fn check_uniform_operands(frame: &Frame, inst: &Inst, lanes: &[usize]) -> Result<()> {
    let is_scalar = |index: usize| match inst.op {
        Op::WRITELANE => index < 2,
        Op::READLANE => index == 1,
        Op::INVERSE_BALLOT => true,
        Op::INLINE_ASM => {
            let constraints = frame.func.inline_assembly[inst.imm as usize].constraints.split(',');
            constraints.filter(|one| !one.starts_with('=')).nth(index).is_some_and(|one| one.contains('s'))
        }
        _ => false,
    };
    for (_, &arg) in inst.args.iter().enumerate().filter(|&(index, _)| is_scalar(index)) {
        if lanes
            .windows(2)
            .any(|pair| pair[0] / 64 == pair[1] / 64 && frame.get(arg, pair[0]) != frame.get(arg, pair[1]))
        {
            return undefined("an operand that must be uniform is not");
        }
    }
    Ok(())
}

/// `wave` is the active lanes, which like `lane` are numbered within the group.
pub fn evaluate(frame: &Frame, inst: &Inst, wave: &[usize], lane: usize) -> Vec<Cell> {
    let (own, first) = (lane % 64, lane - lane % 64);
    let number = |index: usize| frame.get(inst.args[index], lane)[0].map(|bits| bits as usize);
    let read = |index: usize, source: Option<usize>| match source.filter(|source| wave.contains(&(first + source))) {
        Some(source) => frame.get(inst.args[index], first + source).to_vec(),
        None => vec![None; inst.ty.lanes() as usize],
    };
    match inst.op {
        Op::BALLOT => {
            vec![wave.iter().map(|&other| frame.get(inst.args[0], other)[0].map(|bit| bit << (other % 64))).sum()]
        }
        Op::READFIRSTLANE => read(0, Some(wave[0] % 64)),
        Op::READLANE => read(0, number(1)),
        Op::DS_BPERMUTE => read(1, number(0).map(|address| address / 4 % 64)),
        Op::DS_SWIZZLE => read(0, number(1).map(|pattern| swizzle_source(pattern, own))),
        Op::WRITELANE => number(1).map_or(read(0, None), |chosen| read(if chosen == own { 0 } else { 2 }, Some(own))),
        Op::INVERSE_BALLOT => vec![frame.get(inst.args[0], lane)[0].map(|mask| mask >> own & 1)],
        Op::SET_INACTIVE => read(0, Some(own)),
        Op::STRICT_WWM => vec![in_whole_wave(frame, inst.args[0], wave, lane)],
        _ => vec![move_data(frame, inst, own, |index, source| read(index, Some(source))[0])],
    }
}

/// `update.dpp`, where `read` gives an operand in a lane of the wave.
fn move_data(frame: &Frame, inst: &Inst, own: usize, read: impl Fn(usize, usize) -> Cell) -> Cell {
    let [control, rows, banks, gives_zero] = [2, 3, 4, 5].map(|index| frame.func[inst.args[index]].imm as usize);
    let is_written = rows >> (own / 16) & banks >> (own / 4 % 4) & 1 == 1;
    match shift_source(control, own) {
        Some(source) if is_written => read(1, source),
        None if is_written && gives_zero == 1 => Some(0),
        _ => read(0, own),
    }
}

/// A value of a scan in any lane, active or not. The scan begins at `set.inactive`.
fn in_whole_wave(frame: &Frame, value: Value, wave: &[usize], lane: usize) -> Cell {
    let inst = &frame.func[value];
    let read = |index: usize, source: usize| in_whole_wave(frame, inst.args[index], wave, lane / 64 * 64 + source);
    match inst.op {
        Op::CONST => Some(inst.imm.into()),
        Op::SET_INACTIVE if wave.contains(&lane) => frame.get(inst.args[0], lane)[0],
        Op::SET_INACTIVE => read(1, lane % 64),
        Op::UPDATE_DPP => move_data(frame, inst, lane % 64, read),
        Op::ADD => Some((read(0, lane % 64)? + read(1, lane % 64)?) & u128::from(inst.ty.mask())),
        _ => None,
    }
}

fn quad_source(pattern: usize, lane: usize) -> usize {
    lane & !3 | pattern >> (2 * (lane & 3)) & 3
}

fn swizzle_source(pattern: usize, lane: usize) -> usize {
    if pattern & 0x8000 != 0 {
        return quad_source(pattern, lane);
    }
    lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31
}

/// The lane that a DPP control reads, unless that is beyond the row or the wave.
fn shift_source(control: usize, lane: usize) -> Option<usize> {
    let (row, column, distance) = (lane & !15, lane & 15, control & 15);
    match control {
        0..=0xff => Some(quad_source(control, lane)),
        0x101..=0x10f => (column + distance < 16).then_some(lane + distance),
        0x111..=0x11f => (column >= distance).then(|| lane - distance),
        0x121..=0x12f => Some(row + (column + 16 - distance) % 16),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        _ => Some(lane ^ 7),
    }
}
