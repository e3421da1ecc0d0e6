//! Operations that read other lanes of the wave. What an inactive lane holds is unknown.

use super::{Cell, Frame};
use ranchero_ir::{Inst, Op};

pub fn is_cross_lane(op: Op) -> bool {
    matches!(op, Op::BALLOT | Op::READFIRSTLANE | Op::READLANE | Op::DS_SWIZZLE | Op::DS_BPERMUTE | Op::UPDATE_DPP)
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
        _ => {
            let [control, rows, banks, gives_zero] = [2, 3, 4, 5].map(|index| number(index).unwrap_or(0));
            let is_written = rows >> (own / 16) & banks >> (own / 4 % 4) & 1 == 1;
            match shift_source(control, own) {
                Some(source) if is_written => read(1, Some(source)),
                None if is_written && gives_zero == 1 => vec![Some(0)],
                _ => read(0, Some(own)),
            }
        }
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
