//! Where the channels of an image or typed buffer access lie in its data registers.

use super::Machine;
use super::texel::TexelFormat;
use super::wave::Wave;
use ranchero_gcn_isa::{Features, Inst};

impl Machine<'_> {
    /// The dword and the first bit of the channel with that rank.
    fn channel_place(&self, inst: &Inst, rank: usize) -> (usize, u32) {
        let is_packed = inst.is_d16() && !self.processor.has(Features::UNPACKED_D16_VMEM);
        if is_packed { (rank / 2, 16 * (rank as u32 % 2)) } else { (rank, 0) }
    }

    /// Writes the channels in `mask` one after another. The status word of TFE is written only on a failure, and none is
    /// simulated, so it keeps what the code put there.
    pub fn write_channels(
        &self,
        wave: &mut Wave,
        inst: &Inst,
        lane: usize,
        format: &TexelFormat,
        channels: [u32; 4],
        mask: u32,
    ) {
        let Some(result) = inst.results[0] else { return };
        for (rank, channel) in (0..4).filter(|channel| mask >> channel & 1 != 0).enumerate() {
            let ((offset, shift), bits) = (self.channel_place(inst, rank), channels[channel]);
            let word = wave.dword(result, offset, lane);
            *word =
                if inst.is_d16() { format.narrow(bits) << shift } else { bits } | if shift == 0 { 0 } else { *word };
        }
    }

    /// The channels that a store writes. Those outside `mask` are zero.
    pub fn read_channels(
        &self,
        wave: &mut Wave,
        inst: &Inst,
        lane: usize,
        format: &TexelFormat,
        mask: u32,
    ) -> [u32; 4] {
        let mut channels = [0; 4];
        let Some(data) = inst.stored_data().next() else { return channels };
        for (rank, channel) in (0..4).filter(|channel| mask >> channel & 1 != 0).enumerate() {
            let (offset, shift) = self.channel_place(inst, rank);
            let bits = *wave.dword(data, offset, lane) >> shift;
            channels[channel] = if inst.is_d16() { format.widen(bits) } else { bits };
        }
        channels
    }
}
