//! Reads what a driver printed.

use interestingness::{Ending, Run};
use interpreter::function::{Behaviour, Data, Input, Mismatch, MismatchKind, describe};
use ir::Module;
use signal_hook::consts::SIGILL;

use super::driver::Driver;
use super::script::{Script, Sought, mask, object_name};
use crate::case::is_sent;
use crate::trouble::Result;

const MOST_SHOWN_BYTES: usize = 16;

/// What became of one input.
#[derive(Clone)]
pub enum Seen {
    Right,
    Wrong(Mismatch),
    /// It is no evidence, for this reason.
    Unknown(String),
    NotReached,
}

pub struct Reader<'a> {
    pub module: &'a Module,
    pub driver: &'a Driver,
    pub script: &'a Script<'a>,
    pub examples: &'a [(Input, Behaviour)],
}

impl Reader<'_> {
    pub fn read(&self, run: &Run, seen: &mut [Seen]) -> Result<()> {
        let (mut rest, mut last) = (&run.stdout[..], None);
        while let Some((record, bytes, more)) = message(rest) {
            let Some((index, sought)) = self.script.sought_at(record) else { break };
            (rest, last) = (more, Some(*index));
            seen[*index] = self.explain(&self.examples[*index], sought, bytes);
        }
        let is_killed = matches!(run.ending, Ending::Signal(signal) if is_sent(signal));
        ensure!(!is_killed, "the compiled code is killed from outside");
        let undefined = |got: String| {
            let (place, expected) = ("the run".into(), "a defined end".into());
            Seen::Wrong(Mismatch { kind: MismatchKind::Undefined, place, expected, got })
        };
        let unknown = |why: &str| Seen::Unknown(why.into());
        let ending = match &run.ending {
            Ending::Cancelled => unknown("its run was cancelled"),
            _ if last.is_none() => {
                let said = String::from_utf8_lossy(&run.stderr);
                let said = said.lines().next().map_or(run.ending.to_string(), Into::into);
                seen.fill(Seen::Unknown(format!("the driver does not start: {said}")));
                return Ok(());
            }
            _ if !rest.is_empty() || run.truncated => unknown("it prints something of its own"),
            Ending::Exit(0..=2) => return Ok(()),
            Ending::Signal(SIGILL) => {
                unknown("it meets an illegal instruction, which the processor may lack")
            }
            Ending::TimedOut => undefined("an endless loop".into()),
            signal @ Ending::Signal(_) => undefined(signal.to_string()),
            other => Seen::Unknown(format!("its run ends with {other}")),
        };
        if let Some(under_way) = last.filter(|at| matches!(seen[*at], Seen::Right)) {
            seen[under_way] = ending;
        }
        Ok(())
    }

    fn explain(&self, (input, expected): &(Input, Behaviour), sought: &Sought, got: &[u8]) -> Seen {
        let value = MismatchKind::Value;
        let (kind, place, expected, got) = match sought {
            Sought::Start => return Seen::Right,
            Sought::Value { place, ty, data } => {
                let got = Data { bytes: got.to_vec(), ..Data::default() };
                let [expected, got] = [data, &got].map(|it| describe(self.module, ty, it));
                (value, place.clone(), expected, got)
            }
            Sought::Memory { object } => {
                let (data, name) = (&expected.objects[*object], object_name(input, *object));
                let bits = mask(data).into_iter().zip(data.bytes.iter().zip(got));
                let wrong: Vec<_> = bits.map(|(mask, (a, b))| mask & (a ^ b) != 0).collect();
                let start = wrong.iter().position(|it| *it).unwrap_or(0);
                let count = wrong[start..].iter().take(MOST_SHOWN_BYTES).rposition(|it| *it);
                let count = count.map_or(0, |last| last + 1);
                let [expected, got] = [&data.bytes[..], got].map(|it| hex(&it[start..][..count]));
                let bytes = if count == 1 { "byte" } else { "bytes" };
                (value, format!("{count} {bytes} at {name} + {start}"), expected, got)
            }
            Sought::Guard { object } => {
                let place = format!("the memory around {}", object_name(input, *object));
                (value, place, "no write".into(), "a write".into())
            }
            Sought::Pointer { place } => {
                let place = format!("the pointer in {place}");
                (value, place, "the address that the input gives".into(), "another".into())
            }
            Sought::Call(index) => {
                let who = got.first_chunk().map_or(0, |it| i32::from_le_bytes(*it));
                let at = (who.unsigned_abs() as usize).wrapping_sub(1);
                if let Some(name) = self.driver.missing.get(at).filter(|_| who < 0) {
                    return Seen::Unknown(format!("its code calls {name}, which we cannot supply"));
                }
                let got = self.driver.stand_ins.get(at).map(|it| match &it.name {
                    Some(name) => format!("a call of @{name}"),
                    None => "a call through a pointer".into(),
                });
                let wanted = index.map(|at| format!("a call of @{}", expected.calls[at].callee));
                let [wanted, got] = [wanted, got].map(|it| it.unwrap_or("the return".into()));
                let place = format!("call {}", index.unwrap_or(expected.calls.len()) + 1);
                (MismatchKind::Calls, place, wanted, got)
            }
        };
        Seen::Wrong(Mismatch { kind, place, expected, got })
    }
}

/// The offset of a record, the bytes that it found, and all that was printed after them.
fn message(printed: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (record, rest) = printed.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    Some((u32::from_le_bytes(*record), bytes, rest))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|it| format!("{it:02x}")).collect::<Vec<_>>().join(" ")
}
