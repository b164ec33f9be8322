//! Concrete execution, one step at a time, and what a step is for every kind of execution.

use std::sync::Arc;

use ir::{Fault, FunctionId, Layout, Placement, VariableId};

use crate::chip::{Next, Stop};
use crate::firmware::Firmware;

/// What happens in a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    PowerOn,
    /// The next instruction, or a cycle of sleep.
    Run,
    /// An index into [`crate::Chip::interrupts`].
    Interrupt(usize),
}

/// Something that runs a chip's functions.
pub trait Processor {
    /// The chip's events are appended to `events`.
    fn call(&mut self, function: FunctionId, arguments: &[i64], events: &mut Vec<[i64; 3]>) -> Result<i64, Fault>;

    fn pc(&mut self) -> u64;
}

/// A step that was taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taken {
    pub cycles: u64,
    /// It ran an instruction.
    pub executed: bool,
}

impl Firmware {
    #[inline]
    pub fn step(
        &self,
        processor: &mut impl Processor,
        action: Action,
        events: &mut Vec<[i64; 3]>,
    ) -> Result<Taken, Fault> {
        let steps = &self.chip.steps;
        let function = match action {
            Action::PowerOn => steps.power_on,
            Action::Interrupt(index) => self.chip.interrupts[index].function,
            Action::Run => match processor.call(steps.next, &[], events)? {
                next if next == Next::Idle as i64 => steps.idle,
                next if next == Next::Wait as i64 => {
                    return Err(Fault::Check { code: Stop::Excluded as u32, value: 0 });
                }
                _ => {
                    let decoded = self
                        .instruction_at(processor.pc())
                        .ok_or(Fault::Check { code: Stop::Illegal as u32, value: 0 })?;
                    let function = self.chip.instructions[decoded.instruction].function;
                    return Ok(Taken {
                        cycles: processor.call(function, &[decoded.word as i64], events)? as u64,
                        executed: true,
                    });
                }
            },
        };
        Ok(Taken { cycles: processor.call(function, &[], events)? as u64, executed: false })
    }
}

pub(crate) fn scratch_index(layout: &Layout, variable: VariableId) -> usize {
    match layout.placement(variable) {
        Placement::Scratch(index) => index,
        _ => panic!("{variable:?} is not a scratch variable"),
    }
}

/// A chip with every bit known. Inputs come from its runner's choices, and are zero once those run out.
pub struct Simulator {
    pub runner: jit::Runner,
    pub state: Vec<u64>,
    pc: usize,
}

impl Simulator {
    /// `code` is the firmware's program, or an extension of it. What is undefined at power-on starts as zero.
    pub fn new(firmware: &Firmware, code: &Arc<jit::Code>) -> Self {
        let layout = code.layout();
        let mut simulator = Self {
            runner: code.runner(),
            state: layout.initial().to_vec(),
            pc: scratch_index(layout, firmware.chip.core.pc),
        };
        simulator.runner.scratch()[scratch_index(layout, firmware.chip.core.timed)] = 1;
        for &(memory, index, byte) in &firmware.preset {
            simulator.set(memory, index, byte.into());
        }
        simulator
    }

    pub fn get(&self, variable: VariableId, index: usize) -> i64 {
        self.runner.code().layout().get(&self.state, variable, index)
    }

    pub fn set(&mut self, variable: VariableId, index: usize, value: i64) {
        self.runner.code().layout().set(&mut self.state, variable, index, value);
    }

    pub fn set_pc(&mut self, address: u64) {
        self.runner.scratch()[self.pc] = address as i64;
    }
}

impl Processor for Simulator {
    #[inline]
    fn call(&mut self, function: FunctionId, arguments: &[i64], events: &mut Vec<[i64; 3]>) -> Result<i64, Fault> {
        let result = self.runner.call(function, &mut self.state, arguments);
        events.extend_from_slice(self.runner.events());
        self.runner.clear_events();
        result
    }

    fn pc(&mut self) -> u64 {
        self.runner.scratch()[self.pc] as u64
    }
}
