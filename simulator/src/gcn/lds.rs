//! The instructions of the local and global data shares.

use super::access::Place;
use super::code::Step;
use super::wave::{Wave, each_lane};
use super::{Machine, cross_lane, unsupported};
use crate::Fault;
use ranchero_gcn_isa::{Field, Generation, Inst, Opcode, Properties, Register};

const GDS_BYTES: usize = 1 << 16;

impl Machine<'_> {
    pub fn data_share(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Fault> {
        let (inst, opcode) = (&step.inst, step.inst.opcode);
        if inst.is_gds() {
            self.gds.resize(GDS_BYTES, 0);
        }
        let (size, result) = (opcode.access_bytes(), inst.results[0]);
        if size == 0 {
            return self.without_address(wave, inst);
        }
        let mut data = inst.stored_data();
        let data = [data.next(), data.next()];
        let stride = size * if opcode.has(Properties::STRIDE_64) { 64 } else { 1 };
        for lane in each_lane(wave.exec()) {
            let base = wave.read(inst.sources[0], lane) as u32;
            if !opcode.has(Properties::TWO_ADDRESSES) {
                let place = self.shared_place(wave, inst, base, inst.get(Field::OFFSET))?;
                self.access(wave, step, lane, place, data, result)?;
                continue;
            }
            for (index, field) in [Field::OFFSET0, Field::OFFSET1].into_iter().enumerate() {
                let place = self.shared_place(wave, inst, base, inst.get(field) * stride)?;
                let half = result.map(|result| result.part(index as u32 * size / 4, size / 4));
                self.access(wave, step, lane, place, [data[index], None], half)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn shared_place(&self, wave: &Wave, inst: &Inst, base: u32, offset: u32) -> Result<Place, Fault> {
        let (address, m0) = (base.wrapping_add(offset), wave.scalar(Register::M0) as u32);
        if inst.is_gds() {
            return Ok(Place::Gds(address.wrapping_add(m0 >> 16)));
        } else if self.processor.generation == Generation::Gfx6 && (base as i32) < 0 && offset != 0 {
            return Err("adds an offset to a negative address, which gfx6 takes for out of range".into());
        } else if inst.opcode.reads_lds_limit(&self.processor) && address >= m0 {
            return Err(format!("reaches byte {address} of LDS, but M0 limits it to {m0}"));
        }
        Ok(Place::Lds(address))
    }

    fn without_address(&mut self, wave: &mut Wave, inst: &Inst) -> Result<(), Fault> {
        let lanes = match inst.opcode {
            opcode if opcode.has(Properties::CONVERGENT) => cross_lane::permuted(wave, inst),
            Opcode::DS_APPEND | Opcode::DS_CONSUME => {
                let (m0, offset) = (wave.scalar(Register::M0) as u32, inst.get(Field::OFFSET));
                let place =
                    if inst.is_gds() { Place::Gds((m0 >> 16) + offset) } else { Place::Lds((m0 & 0xffff) + offset) };
                let mut bytes = [0; 4];
                self.transfer(wave, place, &mut bytes, false)?;
                let (old, count) = (u32::from_le_bytes(bytes), wave.exec().count_ones());
                let new =
                    if inst.opcode == Opcode::DS_APPEND { old.wrapping_add(count) } else { old.wrapping_sub(count) };
                self.transfer(wave, place, &mut new.to_le_bytes(), true)?;
                [old.into(); _]
            }
            _ => return Err(unsupported()),
        };
        inst.results[0].into_iter().for_each(|result| wave.write_lanes(result, &lanes, wave.exec()));
        Ok(())
    }
}
