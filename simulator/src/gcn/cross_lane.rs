//! Instructions by which a lane sees another: lane reads and writes, DPP, swizzles and permutes.

use super::lanes::{LANE_COUNT, Lanes};
use super::wave::{Wave, each_lane};
use ranchero_gcn_isa::{Field, Inst, Opcode};

#[inline]
pub fn names_a_lane(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::V_READLANE_B32 | Opcode::V_READFIRSTLANE_B32 | Opcode::V_WRITELANE_B32)
}

pub fn move_lane(wave: &mut Wave, inst: &Inst) {
    let Some(result) = inst.results[0] else { return };
    let lane = match inst.opcode {
        Opcode::V_READFIRSTLANE_B32 => wave.exec().trailing_zeros().into(),
        _ => wave.read(inst.sources[1], 0),
    } as usize
        % LANE_COUNT;
    let bits = wave.read(inst.sources[0], lane);
    if result.is_vgpr() { *wave.dword(result, 0, lane) = bits as u32 } else { wave.set_scalar(result, bits) }
}

fn in_quad(lane: usize, permutation: usize) -> usize {
    lane & !3 | permutation >> (2 * (lane & 3)) & 3
}

/// The lane that DPP reads from, if there is one.
fn dpp_source(lane: usize, control: usize) -> Option<usize> {
    let (row, column, amount) = (lane & !15, lane & 15, control & 15);
    match control {
        ..0x100 => Some(in_quad(lane, control)),
        0x100..0x110 => (column + amount < 16).then_some(lane + amount),
        0x110..0x120 => column.checked_sub(amount).map(|column| row + column),
        0x120..0x130 => Some(row + (column + 16 - amount) % 16),
        0x130 => (lane + 1 < LANE_COUNT).then_some(lane + 1),
        0x134 => Some((lane + 1) % LANE_COUNT),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + LANE_COUNT - 1) % LANE_COUNT),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        _ => None,
    }
}

/// Reads the first source through DPP, and gives the lanes that are written.
pub fn read_with_dpp(wave: &Wave, inst: &Inst, lanes: &mut [u64]) -> u64 {
    let (exec, control) = (wave.exec(), inst.get(Field::DPP_CTRL) as usize);
    lanes.fill(0);
    let is_written = |&lane: &usize| {
        let source = dpp_source(lane, control).filter(|source| exec >> source & 1 != 0);
        lanes[lane] = source.map_or(0, |source| wave.read(inst.sources[0], source));
        let is_enabled = inst.has(Field::ROW_MASK.bit(lane / 16)) && inst.has(Field::BANK_MASK.bit(lane / 4 % 4));
        is_enabled && (source.is_some() || inst.has(Field::BOUND_CTRL))
    };
    each_lane(exec).filter(is_written).map(|lane| 1 << lane).sum()
}

/// The result of `ds_swizzle_b32`, `ds_permute_b32` or `ds_bpermute_b32`. An inactive lane gives zero.
pub fn permuted(wave: &Wave, inst: &Inst) -> Lanes {
    let (exec, offset) = (wave.exec(), inst.get(Field::OFFSET) as usize);
    let addressed = |lane| (wave.read(inst.sources[0], lane) as usize + offset) / 4 % LANE_COUNT;
    let mut lanes = [0; LANE_COUNT];
    for lane in each_lane(exec) {
        let (to, from, data) = match inst.opcode {
            Opcode::DS_PERMUTE_B32 => (addressed(lane), lane, 1),
            Opcode::DS_BPERMUTE_B32 => (lane, addressed(lane), 1),
            _ if offset & 0x8000 != 0 => (lane, in_quad(lane, offset), 0),
            _ => (lane, lane & 32 | ((lane & offset | offset >> 5) ^ offset >> 10) & 31, 0),
        };
        lanes[to] = if exec >> from & 1 != 0 { wave.read(inst.sources[data], from) } else { 0 };
    }
    lanes
}
