//! Collects a kernel's statements in their nested blocks, and keeps what is known of each register.
//!
//! An operation is recorded once, however often it is asked for. It goes into the outermost block that has all its
//! operands, so whatever does not depend on a loop is computed before that loop.

use std::collections::HashMap;

use super::statements::{Address, Op, Operand, Register, Statement, Stored, Type};

/// What is known of the value of a register.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    /// If this is known, the register is an integer from 0 to this.
    pub greatest: Option<i64>,
    /// The register is an integer that is a multiple of 2 to this power.
    pub zero_bits: u32,
    /// The register is the product of these two floats.
    pub product: Option<(Operand, Operand)>,
    /// The register is this integer divided by this constant, with no remainder.
    pub exact_quotient: Option<(Operand, i64)>,
    /// The register is one of the two int16 in this word: the first or the second.
    pub half_of: Option<(Operand, usize)>,
}

struct RegisterRecord {
    kind: Type,
    facts: Facts,
    /// How many blocks lie around the one that defines the register.
    depth: usize,
    /// The serial number of that block.
    block: usize,
}

/// A block that is still being written.
#[derive(Default)]
struct Block {
    serial: usize,
    statements: Vec<Statement>,
    computed: HashMap<(Op, Type, Vec<Operand>), Register>,
    loaded: HashMap<(Address, Stored, usize), Vec<Register>>,
}

/// Where a load of memory that never changes is put.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In the present block.
    Here,
    /// In the outermost block that has its address. Its value then stays in a register through any loop.
    Outermost,
}

/// The open blocks of a kernel, the outermost first.
pub struct Scopes {
    blocks: Vec<Block>,
    blocks_opened: usize,
    registers: Vec<RegisterRecord>,
}

impl Scopes {
    pub fn new() -> Scopes {
        Scopes {
            blocks: vec![Block::default()],
            blocks_opened: 1,
            registers: Vec::new(),
        }
    }

    fn innermost(&self) -> usize {
        self.blocks.len() - 1
    }

    fn new_register_at(&mut self, depth: usize, kind: Type, facts: Facts) -> Register {
        self.registers.push(RegisterRecord {
            kind,
            facts,
            depth,
            block: self.blocks[depth].serial,
        });
        Register {
            number: self.registers.len() - 1,
            kind,
        }
    }

    /// A register that the caller defines in the present block.
    pub fn new_register(&mut self, kind: Type) -> Register {
        self.new_register_at(self.innermost(), kind, Facts::default())
    }

    /// What is known of `register`.
    pub fn facts(&mut self, register: Register) -> &mut Facts {
        &mut self.registers[register.number].facts
    }

    /// The depth of the block that defines `operand`. Panics if that block has been closed.
    fn depth_of(&self, operand: Operand) -> usize {
        let Operand::Register(register) = operand else {
            return 0;
        };
        let record = &self.registers[register.number];
        let is_open = self
            .blocks
            .get(record.depth)
            .is_some_and(|block| block.serial == record.block);
        assert!(is_open, "a kernel uses a value outside its block");
        record.depth
    }

    /// The register with the result of `op`, of which `facts` are known.
    pub fn compute(&mut self, op: Op, kind: Type, operands: &[Operand], facts: Facts) -> Register {
        let depth = operands
            .iter()
            .map(|&operand| self.depth_of(operand))
            .fold(0, usize::max);
        let key = (op, kind, operands.to_vec());
        if let Some(&result) = self.blocks[depth].computed.get(&key) {
            return result;
        }
        let result = self.new_register_at(depth, kind, facts);
        self.blocks[depth].computed.insert(key, result);
        self.blocks[depth].statements.push(Statement::Compute {
            result,
            op,
            operands: operands.to_vec(),
        });
        result
    }

    /// Loads `count` numbers. Memory that never changes has a `placement`, and is loaded only once in each block.
    pub fn load(
        &mut self,
        address: Address,
        stored: Stored,
        count: usize,
        placement: Option<Placement>,
    ) -> Vec<Register> {
        let key = (address, stored, count);
        if let Some(results) = self.blocks.iter().find_map(|block| block.loaded.get(&key)) {
            return results.clone();
        }
        let depth = match placement {
            Some(Placement::Outermost) => address
                .index
                .map_or(0, |index| self.depth_of(Operand::Register(index))),
            _ => self.innermost(),
        };
        let kind = match stored {
            Stored::Whole(kind) => kind,
            Stored::U8 | Stored::I16 => Type::I32,
        };
        let results: Vec<Register> = (0..count)
            .map(|_| self.new_register_at(depth, kind, Facts::default()))
            .collect();
        if placement.is_some() {
            self.blocks[depth].loaded.insert(key, results.clone());
        }
        self.blocks[depth].statements.push(Statement::Load {
            results: results.clone(),
            stored,
            address,
        });
        results
    }

    /// Adds a statement to the present block.
    pub fn push(&mut self, statement: Statement) {
        let depth = self.innermost();
        self.blocks[depth].statements.push(statement);
    }

    /// Begins a block within the present one.
    pub fn open_block(&mut self) {
        self.blocks.push(Block {
            serial: self.blocks_opened,
            ..Block::default()
        });
        self.blocks_opened += 1;
    }

    /// Ends the present block, and gives its statements.
    pub fn close_block(&mut self) -> Vec<Statement> {
        self.blocks
            .pop()
            .map(|block| block.statements)
            .unwrap_or_default()
    }

    /// The type of each register, by its number.
    pub fn register_types(&self) -> Vec<Type> {
        self.registers.iter().map(|record| record.kind).collect()
    }
}
