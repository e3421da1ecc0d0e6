//! Runs GCN code: 64-lane waves with exec masks, barriers, LDS and scratch.

mod access;
mod buffer;
mod channels;
mod code;
mod control;
mod counters;
mod cross_lane;
mod descriptor;
mod dispatch;
mod image;
mod kernel;
mod lds;
mod metadata;
mod plans;
mod sampler;
mod scalar;
mod shader;
mod texel;
mod vector;
mod wave;

use crate::elf::Object;
use crate::lanes;
use crate::memory::Memory;
use crate::{Cost, Export, Fault, Launch, Shader};
use code::{Code, Step};
use dispatch::Dispatch;
use kernel::Kernel;
use ranchero_gcn_isa::{Events, Format, Processor, Unit};
use wave::{State, Wave};

pub use wave::looks_undefined;

/// How many instructions a wave runs before the next has a turn, so that one may spin on another's store.
const TIME_SLICE: u64 = 20_000;

/// What the waves of a work-group share.
struct Machine<'a> {
    processor: Processor,
    kernel: &'a Kernel,
    memory: &'a mut Memory,
    lds: Vec<u8>,
    gds: Vec<u8>,
    shader: Option<&'a Shader>,
    exports: &'a mut Vec<Export>,
    /// The terms of the formula being evaluated.
    terms: Vec<lanes::Lanes>,
    cost: Cost,
    limit: u64,
}

pub fn run(
    object: &Object,
    launch: &Launch,
    memory: &mut Memory,
    addresses: &[u64],
    exports: &mut Vec<Export>,
) -> Result<Cost, Fault> {
    let kernel = match &launch.shader {
        Some(shader) if shader.callable => Kernel::callable(object, &launch.kernel)?,
        _ => Kernel::find(object, &launch.kernel)?,
    };
    let dispatch = Dispatch::new(&kernel, launch, memory, addresses)?;
    let mut code = Code::new(object, &kernel);
    let mut machine = Machine {
        processor: kernel.processor,
        kernel: &kernel,
        memory,
        lds: vec![0; dispatch.lds_bytes],
        gds: Vec::new(),
        shader: launch.shader.as_ref(),
        exports,
        terms: Vec::new(),
        cost: Cost::default(),
        limit: launch.limit,
    };
    let [x_count, y_count, z_count] = launch.group_counts();
    for group in (0..z_count).flat_map(|z| (0..y_count).flat_map(move |y| (0..x_count).map(move |x| [x, y, z]))) {
        wave::fill_with_garbage(&mut machine.lds);
        let mut waves = dispatch.start_group(group, machine.memory);
        waves.iter_mut().for_each(|wave| wave.hazards.whole_clauses = launch.whole_clauses);
        if let Some(shader) = &launch.shader {
            waves.iter_mut().try_for_each(|wave| {
                shader::load_registers(wave, &kernel, launch, shader, addresses, machine.memory)
            })?;
        }
        machine.run_group(&mut waves, &mut code)?;
    }
    Ok(machine.cost)
}

impl Machine<'_> {
    fn run_group(&mut self, waves: &mut [Wave], code: &mut Code) -> Result<(), Fault> {
        while waves.iter().any(|wave| wave.state != State::Ended) {
            if waves.iter().all(|wave| wave.state != State::Running) {
                waves
                    .iter_mut()
                    .filter(|wave| wave.state == State::AtBarrier)
                    .for_each(|wave| wave.state = State::Running);
            }
            for wave in waves.iter_mut() {
                self.run_slice(wave, code)?;
            }
        }
        self.cost.cycles += waves.iter().map(|wave| wave.cycle).sum::<u64>();
        Ok(())
    }

    fn run_slice(&mut self, wave: &mut Wave, code: &mut Code) -> Result<(), Fault> {
        let end = self.cost.instructions + TIME_SLICE;
        while wave.state == State::Running && self.cost.instructions < end {
            let address = wave.pc;
            if let Some(shader) = self.shader.filter(|_| address == self.kernel.end) {
                return self.return_from_shader(wave, shader);
            }
            let step = code.fetch(address)?;
            self.cost.instructions += 1;
            let result = match self.cost.instructions <= self.limit {
                true => self.issue(wave, step),
                false => Err(format!("is where the launch was stopped, after {} instructions", self.limit)),
            };
            result.map_err(|fault| code.describe_fault(address, &fault))?;
        }
        Ok(())
    }

    #[inline]
    fn issue(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Fault> {
        let inst = &step.inst;
        wave.counters.check(step)?;
        if let Err(hazard) = wave.hazards.issue(inst, &self.processor) {
            return Err(format!("needs {} more wait states: {}", hazard.wait_states, hazard.reason));
        }
        wave.pc += u64::from(step.bytes);
        wave.cycle += u64::from(step.cycles);
        let mut events = step.events;
        match step.unit {
            Unit::Valu => self.vector_alu(wave, step)?,
            Unit::Salu => self.scalar_alu(wave, step)?,
            Unit::Control => self.control(wave, inst)?,
            Unit::Smem => self.scalar_memory(wave, inst)?,
            Unit::Lds => self.data_share(wave, step)?,
            Unit::Vmem => match inst.opcode.format() {
                Format::Mubuf | Format::Mtbuf => self.buffer(wave, step)?,
                Format::Mimg => self.image(wave, step)?,
                _ => events = self.flat(wave, step)?,
            },
            Unit::Export => self.export(wave, inst),
        }
        wave.track_vccz(step, &self.processor);
        if events != Events::empty() {
            wave.counters.issue(step, events, wave.cycle, &self.processor);
        }
        Ok(())
    }
}

fn unsupported() -> Fault {
    "is not simulated".into()
}
