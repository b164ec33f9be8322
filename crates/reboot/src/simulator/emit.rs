//! A run of instructions as one Cranelift function, which ends by jumping to the next.
//!
//! A block takes the state and the cycles left until something may happen, and returns what is then left. Flags are
//! worked out only where a way leaves the block, so most never are.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self as clif, Block, InstBuilder, MemFlagsData, Type};
use cranelift_frontend::FunctionBuilder;

use super::board::Slot;
use super::specialise::{Address, End, Finish, Node, Op, Registers, Specialiser, Tree, Value};

const TRUSTED: MemFlagsData = MemFlagsData::trusted();
const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();

pub struct Plan<'a> {
    pub start: u64,
    pub most_instructions: usize,
    /// Addresses that no block runs through.
    pub stops: &'a [u64],
    /// The table of blocks to go on with, by slot; `None` to return after this one.
    pub chain: Option<usize>,
}

/// The Cranelift value of each node, where one dominates the present place.
type Scope = Vec<Option<clif::Value>>;

struct Emitter<'a, 'b> {
    plan: &'a Plan<'a>,
    specialiser: Specialiser<'a>,
    builder: &'a mut FunctionBuilder<'b>,
    state: clif::Value,
    budget: clif::Value,
    /// The body, for a jump back to the start.
    head: Block,
    /// Where each jump back is taken or not, which waits for `lead`: a block, its budget, and the instruction.
    returns: Vec<(Block, clif::Value, u64)>,
    scope: Scope,
    /// The most cycles that pass before the last instruction starts.
    lead: i64,
}

/// The instruction being emitted.
struct Site<'a> {
    address: u64,
    elapsed: i64,
    /// The way that the block goes on by.
    main: Option<&'a Finish>,
    onward: Option<(Block, Scope)>,
    refusal: Option<Block>,
}

fn finishes<'t>(tree: &'t Tree, found: &mut Vec<&'t Finish>) {
    match &tree.end {
        End::Fork(_, sides) => sides.iter().for_each(|side| finishes(side, found)),
        End::Finish(finish) => found.push(finish),
        End::Refused => {}
    }
}

/// False if the first instruction is always refused.
pub fn emit<'a>(specialiser: Specialiser<'a>, plan: &'a Plan<'a>, builder: &'a mut FunctionBuilder<'_>) -> bool {
    let [entry, head, short] = [(); 3].map(|()| builder.create_block());
    builder.append_block_params_for_function_params(entry);
    let &[state, given] = builder.block_params(entry) else { unreachable!("the signature has two words") };
    builder.func.layout.append_block(entry);
    let budget = builder.append_block_param(head, I64);
    builder.switch_to_block(head);
    let mut emitter =
        Emitter { plan, specialiser, builder, state, budget, head, returns: Vec::new(), scope: Vec::new(), lead: 0 };
    let count = emitter.instructions();
    for (block, left, from) in std::mem::take(&mut emitter.returns) {
        let out = emitter.builder.create_block();
        emitter.builder.set_cold_block(out);
        emitter.builder.switch_to_block(block);
        emitter.enter_if_time(left, out);
        emitter.set_pc(plan.start, from);
        emitter.builder.ins().return_(&[left]);
    }
    emitter.builder.set_cold_block(short);
    emitter.builder.switch_to_block(entry);
    emitter.enter_if_time(given, short);
    emitter.builder.ins().return_(&[given]);
    count > 0
}

impl Emitter<'_, '_> {
    /// Goes on emitting in `otherwise`.
    fn enter_if_time(&mut self, budget: clif::Value, otherwise: Block) {
        let fits = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, budget, self.lead);
        self.builder.ins().brif(fits, self.head, &[budget.into()], otherwise, &[]);
        self.builder.switch_to_block(otherwise);
    }

    /// Returns how many there are.
    fn instructions(&mut self) -> usize {
        let (mut registers, mut address, mut elapsed) = (Registers::default(), self.plan.start, 0);
        let mut passed = Vec::new();
        loop {
            let tree = self.specialiser.instruction(address, &registers);
            let mut ways = Vec::new();
            finishes(&tree, &mut ways);
            if ways.is_empty() {
                self.refuse(&registers, address, elapsed);
                return passed.len();
            }
            passed.push(address);
            self.lead = elapsed;
            let target = |way: &Finish| self.specialiser.as_constant(way.pc).map(|pc| pc as u64);
            // A loop stays tight if its block ends at its last branch.
            let closes_loop =
                ways.len() > 1 && ways.iter().any(|way| target(way).is_some_and(|pc| passed.contains(&pc)));
            let main = ways.iter().rev().copied().min_by_key(|way| way.cycles).filter(|way| {
                !closes_loop
                    && passed.len() < self.plan.most_instructions
                    && target(way).is_some_and(|pc| !passed.contains(&pc) && !self.plan.stops.contains(&pc))
            });
            let next = main.and_then(target);
            let before = self.scope.clone();
            let mut site = Site { address, elapsed, main, onward: None, refusal: None };
            self.tree(&tree, &mut site);
            if let Some(refusal) = site.refusal {
                self.builder.switch_to_block(refusal);
                self.scope = before;
                self.refuse(&registers, address, elapsed);
            }
            let (Some(main), Some(next), Some((onward, scope))) = (main, next, site.onward) else {
                return passed.len();
            };
            self.builder.switch_to_block(onward);
            (self.scope, registers, address, elapsed) = (scope, main.registers.clone(), next, elapsed + main.cycles);
            // Registers are stored at once, which keeps the many exits short.
            self.flush(&registers, true);
            registers.dirty.retain(|_, (_, is_element)| !*is_element);
        }
    }

    fn tree(&mut self, tree: &Tree, site: &mut Site<'_>) {
        tree.ops.iter().for_each(|op| self.op(op));
        match &tree.end {
            End::Fork(condition, sides) => {
                let condition = self.value(*condition);
                let blocks = sides.each_ref().map(|side| match side.end {
                    End::Refused => self.refusal(site),
                    _ => self.builder.create_block(),
                });
                self.builder.ins().brif(condition, blocks[0], &[], blocks[1], &[]);
                let scope = self.scope.clone();
                for (block, side) in
                    blocks.into_iter().zip(&**sides).filter(|(_, side)| !matches!(side.end, End::Refused))
                {
                    self.builder.switch_to_block(block);
                    self.scope.clone_from(&scope);
                    self.tree(side, site);
                }
            }
            End::Finish(finish) if site.main.is_some_and(|main| std::ptr::eq(main, finish)) => {
                let onward = self.builder.create_block();
                self.builder.ins().jump(onward, &[]);
                site.onward = Some((onward, self.scope.clone()));
            }
            End::Finish(finish) => self.leave(finish, site),
            End::Refused => unreachable!("its fork jumps straight to the refusal"),
        }
    }

    fn refusal(&mut self, site: &mut Site<'_>) -> Block {
        let block = *site.refusal.get_or_insert_with(|| self.builder.create_block());
        self.builder.set_cold_block(block);
        block
    }

    /// Returns with the state as it was before the instruction. What it has stored in memory it will store again.
    fn refuse(&mut self, registers: &Registers, address: u64, elapsed: i64) {
        self.flush(registers, false);
        self.store_constant(self.specialiser.board.pc, address as i64);
        let left = self.builder.ins().iadd_imm_s(self.budget, -elapsed);
        self.builder.ins().return_(&[left]);
    }

    fn leave(&mut self, finish: &Finish, site: &Site<'_>) {
        let (board, registers) = (self.specialiser.board, &finish.registers);
        self.flush(registers, false);
        let spent = site.elapsed + finish.cycles;
        let mut left = self.builder.ins().iadd_imm_s(self.budget, -spent);
        let target = self.specialiser.as_constant(finish.pc).map(|pc| pc as u64);
        let is_inner = |pc| pc == board.body.start && board.body.contains(&site.address);
        if let Some(pc) = target.filter(|&pc| pc == self.plan.start && self.plan.chain.is_some() && spent > 0)
            && (is_inner(pc) || !self.plan.stops.contains(&pc))
        {
            // A pass that changes nothing that it reads will be repeated until something happens, so skip to then.
            if !registers.wrote_memory && !registers.read.iter().any(|read| registers.written.contains(read)) {
                let spent = self.builder.ins().iconst(I64, spent);
                left = self.builder.ins().srem(left, spent);
            }
            let back = self.builder.create_block();
            self.builder.ins().jump(back, &[]);
            return self.returns.push((back, left, site.address));
        }
        let pc = self.value(finish.pc);
        match target {
            Some(pc) => self.set_pc(pc, site.address),
            None => self.store(Address { offset: board.pc.offset, bytes: board.pc.bytes, index: None }, pc),
        }
        if let Some(table) = self.plan.chain {
            // Rotating sends a misaligned address past the end of the table, where the entry just returns.
            let firmware = &board.firmware;
            let offset = self.builder.ins().iadd_imm_s(pc, -(firmware.address_of(0) as i64));
            let unit =
                self.builder.ins().iconst(I64, i64::from(firmware.chip.settings.instruction_unit.trailing_zeros()));
            let slot = self.builder.ins().rotr(offset, unit);
            let last = self.builder.ins().iconst(I64, firmware.slots() as i64);
            let slot = self.builder.ins().umin(slot, last);
            let offset = self.builder.ins().ishl_imm_u(slot, 3);
            let entry = self.builder.ins().iadd_imm_s(offset, table as i64);
            let next = self.builder.ins().load(I64, TRUSTED, entry, 0);
            let signature = self.builder.import_signature(self.builder.func.signature.clone());
            self.builder.ins().return_call_indirect(signature, next, &[self.state, left]);
        } else {
            self.builder.ins().return_(&[left]);
        }
    }

    fn set_pc(&mut self, pc: u64, from: u64) {
        let board = self.specialiser.board;
        self.store_constant(board.pc, pc as i64);
        if pc == board.body.start && board.body.contains(&from) {
            self.store_constant(board.jumped_back, 1);
        }
    }

    fn store_constant(&mut self, slot: Slot, value: i64) {
        let value = self.builder.ins().iconst(I64, value);
        self.store(Address { offset: slot.offset, bytes: slot.bytes, index: None }, value);
    }

    fn flush(&mut self, registers: &Registers, only_elements: bool) {
        for (&offset, &(bytes, _)) in
            registers.dirty.iter().filter(|(_, (_, is_element))| *is_element || !only_elements)
        {
            let value = self.value(registers.values[&offset]);
            self.store(Address { offset, bytes, index: None }, value);
        }
    }

    fn base(&mut self, address: Address) -> clif::Value {
        let Some(index) = address.index else { return self.state };
        let index = self.value(index);
        let offset = self.builder.ins().ishl_imm_u(index, i64::from(address.bytes.trailing_zeros()));
        self.builder.ins().iadd(self.state, offset)
    }

    fn store(&mut self, address: Address, value: clif::Value) {
        let base = self.base(address);
        let value = if address.bytes == 8 { value } else { self.builder.ins().ireduce(width(address), value) };
        self.builder.ins().store(UNALIGNED, value, base, address.offset as i32);
    }

    fn op(&mut self, op: &Op) {
        match *op {
            Op::Load(result, address) => {
                let base = self.base(address);
                let value = self.builder.ins().load(width(address), UNALIGNED, base, address.offset as i32);
                let value = if address.bytes == 8 { value } else { self.builder.ins().uextend(I64, value) };
                self.bind(result, value);
            }
            Op::Table(result, variable, index) => {
                let table = self.specialiser.board.program().variable(variable).initial.as_ptr().expose_provenance();
                let index = self.value(index);
                let offset = self.builder.ins().ishl_imm_u(index, 3);
                let element = self.builder.ins().iadd_imm_s(offset, table as i64);
                let value = self.builder.ins().load(I64, TRUSTED, element, 0);
                self.bind(result, value);
            }
            Op::Store(address, value) => {
                let value = self.value(value);
                self.store(address, value);
            }
            Op::Event(..) => {}
        }
    }

    fn bind(&mut self, node: Value, value: clif::Value) {
        self.scope.resize(self.specialiser.nodes.len(), None);
        self.scope[node.0 as usize] = Some(value);
    }

    fn value(&mut self, node: Value) -> clif::Value {
        if let Some(&Some(value)) = self.scope.get(node.0 as usize) {
            return value;
        }
        let value = match self.specialiser.nodes[node.0 as usize].0 {
            Node::Constant(value) => self.builder.ins().iconst(I64, value),
            Node::Loaded(..) => unreachable!("a load comes before its uses"),
            Node::Unary(op, operand) => {
                let operand = self.value(operand);
                jit::unary(self.builder, op, operand)
            }
            Node::Binary(op, left, right) => {
                let (left, right) = (self.value(left), self.value(right));
                jit::binary(self.builder, op, left, right)
            }
            Node::Select(condition, then, otherwise) => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|operand| self.value(operand));
                self.builder.ins().select(condition, then, otherwise)
            }
        };
        self.bind(node, value);
        value
    }
}

fn width(address: Address) -> Type {
    Type::int_with_byte_size(address.bytes.into()).expect("an element has 1, 2, 4 or 8 bytes")
}
