//! Ops on vectors, as ops on their lanes or on pairs of them.

use smallvec::{SmallVec, smallvec};
use stepwell_dialects::arith::{self, IntPredicate};
use stepwell_dialects::{Emit, sw, vector};
use stepwell_ir::{Build, Opcode, Type, Value};

use super::{Legalizer, Values};

impl Legalizer<'_, '_> {
    /// The ops of the `vector` dialect.
    pub(super) fn vector_op(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Option<Value> {
        let lanes: Values = match (opcode, operands) {
            (vector::Extract, &[vector]) => return Some(self.lane(vector, props as u32)),
            (vector::Insert, &[value, vector]) => {
                let mut lanes = self.lanes(vector);
                lanes[props as usize] = value;
                lanes
            }
            (vector::FromElements, _) => operands.into(),
            (vector::Broadcast, &[value]) => smallvec![value; ty.lanes()? as usize],
            _ => return None,
        };
        Some(self.stand_in(ty, &lanes))
    }

    /// An elementwise op. A scalar operand, such as a select's condition, counts for every lane.
    pub(super) fn lane_by_lane(&mut self, opcode: Opcode, operands: &[Value], ty: Type, props: u64) -> Value {
        let (count, pair) = (ty.lanes().unwrap_or(1), ty.element().vector(2));
        let is_half = ty.element().scalar_bits() == Some(16);
        let is_packed = match opcode {
            arith::Select => is_half && !self.ty(operands[0]).is_vector(),
            arith::Bitcast | sw::Freeze => false,
            _ => self.target.is_legal(opcode, self.ty(operands[operands.len() - 1]).element().vector(2), pair),
        };
        let mut lanes = Values::new();
        while let lane = lanes.len() as u32
            && lane < count
        {
            let width = if is_packed && lane + 1 < count { 2 } else { 1 };
            let parts: SmallVec<[Value; 3]> =
                operands.iter().map(|&operand| self.slice(operand, lane, width)).collect();
            if width == 2 {
                let result = self.s.emit(opcode, &parts, pair, props);
                lanes.extend([0, 1].map(|half| self.s.extract(result, half)));
            } else {
                lanes.push(self.emit(opcode, &parts, ty.element(), props));
            }
        }
        self.stand_in(ty, &lanes)
    }

    /// One lane of a vector, or two as a real pair.
    pub(super) fn slice(&mut self, value: Value, lane: u32, width: u32) -> Value {
        match (self.ty(value).lanes(), width) {
            (None, _) => value,
            (_, 1) => self.lane(value, lane),
            (Some(2), _) => self.whole(value),
            _ => {
                let halves = [lane, lane + 1].map(|lane| self.lane(value, lane)).map(|half| self.whole(half));
                self.s.vector(&halves)
            }
        }
    }

    /// `sw.extract_lane` as a tree of selects on the bits of the index, and `sw.insert_lane` as a select for each lane.
    pub(super) fn dynamic_lane(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        let (mut lanes, index) = (self.lanes(operands[0]), self.resize(operands[operands.len() - 1], Type::I32, false));
        if opcode == sw::InsertLane {
            for (number, lane) in (0..).zip(&mut lanes) {
                let is_here = self.compare_int(IntPredicate::Eq, index, number);
                *lane = self.select(is_here, operands[1], *lane);
            }
            return self.stand_in(self.ty(operands[0]), &lanes);
        }
        let mut bit = 1;
        while lanes.len() > 1 {
            let masked = self.apply_int(arith::AndI, index, bit);
            let is_clear = self.compare_int(IntPredicate::Eq, masked, 0);
            lanes = lanes
                .chunks(2)
                .map(|pair| if let [even, odd] = *pair { self.select(is_clear, even, odd) } else { pair[0] })
                .collect();
            bit *= 2;
        }
        lanes[0]
    }
}
