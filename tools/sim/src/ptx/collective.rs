//! Instructions through which the lanes of a warp see each other's registers.

use stepwell_device::{Fault, junk, lanes as lanes_of, nvidia::Shuffle};

use super::control::Action;
use super::decode::{Decoded, Decoder, Type, effect};
use super::integers::reduction;
use super::warp::{Lanes, Row, SINK};

const U32: Type = Type::U32;

/// An instruction with `N` operands, the last of which is the mask of the lanes that take part.
/// `function` gives a lane's results from the operands, the lane, and the lanes that are both named and active.
fn across<const N: usize>(
    decoder: &Decoder<'_>,
    types: [Type; N],
    function: impl Fn(&[Row; N], usize, u64) -> [u64; 2] + 'static,
) -> Decoded {
    let (results, sources) = (decoder.registers(0)?, decoder.sources(types)?);
    let results = [0, 1].map(|index| results.get(index).copied().unwrap_or(SINK));
    let run = move |lanes: &mut Lanes<'_>| {
        let rows = sources.each_ref().map(|source| lanes.read(source));
        for lane in lanes.active() {
            let members = rows[N - 1][lane];
            if members >> lane & 1 == 0 {
                return Err(Fault::in_lane(lane, format!("the thread is not in the member mask {members:#x}")));
            }
            results
                .into_iter()
                .zip(function(&rows, lane, members & lanes.mask))
                .for_each(|(row, value)| lanes.registers[row][lane] = value);
        }
        Ok(())
    };
    Ok(Action::Collective(Box::new(run), sources[N - 1]))
}

fn ballot(members: u64, holds: impl Fn(usize) -> bool) -> u64 {
    lanes_of(members).filter(|&lane| holds(lane)).fold(0, |mask, lane| mask | 1 << lane)
}

pub fn decode(decoder: &mut Decoder<'_>) -> Decoded {
    decoder.ignore(&["sync"]);
    match decoder.name {
        "activemask" => {
            let row = decoder.operand(0)?.register()?;
            effect(move |lanes| {
                let mask = lanes.mask;
                lanes.write(row, |_| mask);
                Ok(())
            })
        }
        "elect" => across(decoder, [U32], |_, lane, members| {
            [members.trailing_zeros().into(), (members.trailing_zeros() as usize == lane).into()]
        }),
        "shfl" => {
            let mode = decoder.take_by(Shuffle::named).ok_or("the mode is missing")?;
            across(decoder, [U32; 4], move |[values, selectors, bounds, _], lane, members| {
                let source = mode.source(lane, selectors[lane], bounds[lane]);
                let from = source.unwrap_or(lane);
                [if members >> from & 1 != 0 { values[from] } else { junk(from) }, source.is_some().into()]
            })
        }
        "vote" => {
            let outcome: fn(u64, u64) -> u64 = match decoder.one_of(&["ballot", "all", "any", "uni"]) {
                Some("ballot") => |holding, _| holding,
                Some("all") => |holding, members| (holding == members).into(),
                Some("any") => |holding, _| (holding != 0).into(),
                _ => |holding, members| (holding == 0 || holding == members).into(),
            };
            across(decoder, [Type::PRED, U32], move |[votes, _], _, members| {
                [outcome(ballot(members, |lane| votes[lane] != 0), members), 0]
            })
        }
        "match" => {
            let ([ty], needs_all) = (decoder.types()?, decoder.one_of(&["any", "all"]) == Some("all"));
            across(decoder, [ty, U32], move |[values, _], lane, members| {
                let equal = ballot(members, |other| values[other] == values[lane]);
                [if needs_all && equal != members { 0 } else { equal }, (equal == members).into()]
            })
        }
        _ => {
            let ([ty @ Type { format: None, .. }], Some(combine)) = (decoder.types()?, decoder.take_by(reduction))
            else {
                return Decoder::unknown();
            };
            across(decoder, [ty, U32], move |[values, _], _, members| {
                [lanes_of(members).map(|lane| values[lane]).reduce(|a, b| combine(ty, a, b)).unwrap_or(0), 0]
            })
        }
    }
}
