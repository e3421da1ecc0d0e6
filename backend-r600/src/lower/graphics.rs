//! Lowers what only shaders use: reductions, texture reads, exports, and writes to streams and images.

use super::Lowerer;
use crate::mir::{Inst, Kind, Memory, Operand, Order, Output, Source};
use crate::select::Bits;
use ranchero_ir::{Error, Result, Value};
use ranchero_r600_isa::{self as isa, Channel, ExportKind, FetchFrom, IDENTITY, Opcode, Select, Swizzle};
use smallvec::SmallVec;

type Sources = SmallVec<[Source; 8]>;

impl Lowerer<'_> {
    /// Of two vectors, or of their lanes in pairs.
    pub(super) fn dot_product(&mut self, value: Value, opcode: Opcode) {
        let count = self.func[value].args.len();
        let mut sources: Sources =
            (0..8).map(|index| self.source(value, index % count, (index / count) as u32)).collect();
        self.fit_constants(&mut sources);
        for (index, source) in sources.iter_mut().enumerate() {
            let may_stay = match source.operand {
                Operand::Fixed(isa::Operand::Constant { .. }) => true,
                // A group holds four literals.
                Operand::Fixed(_) => index % 2 == 1,
                Operand::Reg(_) => false,
            };
            if !may_stay {
                *source = self.in_channel(*source, Channel::from_index(index / 2));
            }
        }
        // Every slot has the sum. Taking them in turn leaves four products in one register.
        let channel = Channel::from_index(self.dot_products);
        self.dot_products += 1;
        let mut wide = Inst::new(opcode, Kind::Wide(self.output_modifiers(value)), None, &sources);
        wide.results[channel.index()] = self.result(Some(channel)).into();
        self.insts.push(wide);
    }

    pub(super) fn cube(&mut self, value: Value) {
        let direction = self.func[value].args[0];
        let [x, y, z] =
            [0, 1, 2].map(|axis| self.in_channel(self.dword(direction, axis).into(), Channel::ALL[axis as usize]));
        let mut wide = Inst::new(Opcode::CUBE, Kind::Wide(Output::default()), None, &[z, y, z, x, x, z, y, z]);
        wide.results = Channel::ALL.map(|channel| self.result(Some(channel)).into());
        self.insts.push(wide);
    }

    pub(super) fn texture(&mut self, value: Value, opcode: Opcode) -> Result<()> {
        let inst = &self.func[value];
        let (sources, swizzle) = self.swizzled(inst)?;
        let from = FetchFrom::Texture {
            resource: Bits::RESOURCE.of(inst) as u8,
            sampler: Bits::SAMPLER.of(inst) as u8,
            coordinates: swizzle.map(|select| if select == Select::Masked { Select::Zero } else { select }),
            offsets: [0, 5, 10].map(|shift| ((Bits::TEXELS.of(inst) >> shift) as i8) << 3 >> 3),
            normalized: [0, 1, 2, 3].map(|axis| Bits::NORMALIZED.of(inst) >> axis & 1 != 0),
        };
        let mut fetch = Inst::new(opcode, Kind::Fetch(from), None, &sources);
        self.receive_lanes(value, &mut fetch);
        self.insts.push(fetch);
        Ok(())
    }

    /// An export, or a write to a stream or an image. These keep their order.
    pub(super) fn output(&mut self, value: Value, opcode: Opcode) -> Result<()> {
        let inst = &self.func[value];
        let (base, target) = (Bits::BASE.of(inst) as u16, Bits::TARGET.of(inst) as u8);
        let (kind, sources) = match opcode {
            Opcode::EXPORT => {
                let kind = [ExportKind::Pixel, ExportKind::Position, ExportKind::Parameter][usize::from(target)];
                let (sources, swizzle) = self.swizzled(inst)?;
                (Kind::Export { kind, base, swizzle }, sources)
            }
            Opcode::STORE_TYPED => {
                let (index, data) = (self.in_place(inst.args[0], 0b1111), self.in_place(inst.args[1], 0b1111));
                (Kind::Rat { rat: target }, index[..1].iter().chain(&data).chain(&index[1..]).copied().collect())
            }
            _ => (Kind::Stream { base }, self.in_place(inst.args[0], Bits::LANES.of(inst))),
        };
        self.insts.push(Inst { order: Order::Writes(Memory::Global), ..Inst::new(opcode, kind, None, &sources) });
        Ok(())
    }

    /// The lanes in the mask, each in its own channel of one register.
    fn in_place(&mut self, vector: Value, mask: u32) -> Sources {
        let lanes = (0..4).zip(Channel::ALL).filter(|(lane, _)| mask >> lane & 1 != 0);
        let sources: Sources =
            lanes.map(|(lane, channel)| self.copied(self.dword(vector, lane), Some(channel)).into()).collect();
        self.mir.join(sources.iter().filter_map(Source::reg), None);
        sources
    }

    /// One register with the lanes that the instruction's swizzle selects, and that swizzle in terms of its channels.
    /// A lane that has a channel already keeps it if it can.
    fn swizzled(&mut self, inst: &ranchero_ir::Inst) -> Result<(Sources, Swizzle)> {
        let mut swizzle = IDENTITY;
        if let Some(&given) = inst.args.get(1) {
            let not_a_swizzle =
                || Error::new(inst.location, "a rule gave this a swizzle that is no constant, or has a 6");
            for (lane, select) in swizzle.iter_mut().enumerate() {
                let number = self.func.as_constant(given).map(|bits| bits as usize >> (3 * lane) & 7);
                *select = number.and_then(Select::from_number).ok_or_else(not_a_swizzle)?;
            }
        }
        let mut holders: [Option<Operand>; 4] = [None; 4];
        for select in &mut swizzle {
            let Some(lane) = select.channel().map(Channel::index) else { continue };
            let operand = self.dword(inst.args[0], lane as u32);
            let own = Source::from(operand).reg().and_then(|reg| self.mir.regs[reg].channel).map(Channel::index);
            let free = own.into_iter().chain([lane, 0, 1, 2, 3]).find(|&channel| holders[channel].is_none());
            let channel = holders.iter().position(|&held| held == Some(operand)).or(free).unwrap_or(lane);
            (holders[channel], *select) = (Some(operand), Channel::ALL[channel].into());
        }
        let held = holders.into_iter().zip(Channel::ALL).filter_map(|(operand, channel)| Some((operand?, channel)));
        let sources: Sources = held.map(|(operand, channel)| self.copied(operand, Some(channel)).into()).collect();
        self.mir.join(sources.iter().filter_map(Source::reg), None);
        Ok((sources, swizzle))
    }
}
