//! One guilty unit as IR: the functions at fault, and the least of it that still misbehaves.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use interestingness::demangle;
use ir::{Cleanup, Edit, Module, Symbol};

use super::functions::{sparing, switchable, symbol_name};
use super::objects::BadObjects;
use super::parts::Parts;
use super::relinker::{BUILD_TIME, RestOfProgram};
use crate::bisection::{Mark, range};
use crate::bugs::wrong_code::build::{Build, Runner};
use crate::bugs::wrong_code::miscompile::Miscompile;
use crate::bugs::wrong_code::replay::self_contained;
use crate::case::Translation;
use crate::files::write;
use crate::trouble::Result;

/// Each costs a bisection. More than one is needed where inlining is.
const MOST_FUNCTIONS: usize = 6;

#[derive(Clone)]
pub struct Suspect {
    /// Links it into the rest of the program.
    build: Build,
    /// What is compiled in place of the unit, or of those functions.
    text: Vec<u8>,
    /// The symbols that have to be optimised. None has, if a pass on the whole module is at fault.
    pub functions: Vec<String>,
    /// The symbols that do not.
    pub cleared: HashSet<String>,
}

type Judge<'a> = &'a (dyn Fn(&[Symbol]) -> Result<Mark> + Sync);

struct Search<'a> {
    bad: &'a BadObjects,
    module: &'a Module,
    build: Build,
    /// What an earlier search has found in the same source.
    known: Option<&'a Suspect>,
}

impl Suspect {
    /// `None` if the program behaves when opt and llc stand in for the compiler.
    pub fn isolate(
        bad: &BadObjects,
        units: &[usize],
        translation: &Translation,
        known: Option<&Self>,
    ) -> Result<Option<Self>> {
        let cx = bad.relinker.cx.with(|it| it.timeout = Some(BUILD_TIME));
        let builds = |rest: &RestOfProgram| {
            let host = Arc::new(rest.clone());
            let builds = translation.opts.iter().map(|opt| {
                let build = Build::of(&cx, translation, opt, Runner::Native)?;
                Ok(Build { host: Some(host.clone()), ..build })
            });
            builds.collect::<Result<Vec<_>>>()
        };
        let (whole, mut rest) = (Module::read(translation.module.clone())?, bad.around(units));
        let in_place = builds(&rest)?;
        // Debug info is most of the text, and the first search needs no line.
        let plain = whole.apply(&[Edit::StripDebugInfo(None)], Cleanup::Minimal);
        let text = self_contained(&Parts::rest(&plain)).print();
        let object = in_place.first().map(|it| it.unoptimised().generate(&text)).transpose()?;
        if let Some(Ok(object)) = object {
            write(rest.remainder.insert(cx.temp_folder()?.keep().join("rest.o")), object)?;
            let module = if known.is_some() { &whole } else { &plain };
            for build in builds(&rest)? {
                if let Some(found) = (Search { bad, module, build, known }).apart()? {
                    return Ok(Some(found));
                }
            }
        }
        let mut searches =
            in_place.into_iter().map(|build| Search { bad, module: &whole, build, known });
        searches.find_map(|it| it.in_place().transpose()).transpose()
    }

    pub fn miscompile(&self, bad: &BadObjects) -> Miscompile {
        Miscompile {
            control: Some(self.build.unoptimised()),
            build: self.build.clone(),
            module: self.text.clone().into(),
            expected: bad.expected.clone(),
            actual: bad.actual.clone(),
            failure: bad.failure.clone(),
            is_proved: false,
        }
    }

    pub fn module(&self) -> Result<Module> {
        Ok(Module::read(self.text.clone())?)
    }

    /// Demangled, for a sentence.
    pub fn function_list(&self) -> String {
        let names = self.functions.iter().take(MOST_FUNCTIONS).map(|it| demangle(it));
        let more = self.functions.len().checked_sub(MOST_FUNCTIONS).filter(|it| *it > 0);
        names
            .chain(more.map(|count| format!("some of {count} more")))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl Search<'_> {
    /// With the functions that are optimised in a module of their own. Every later compile is then
    /// of a few functions, and only they are recorded.
    fn apart(&self) -> Result<Option<Suspect>> {
        let (parts, mut last) = (Parts::new(self.module), Vec::new());
        for with_inline in [false, true] {
            let all = switchable(self.module, with_inline);
            if all == std::mem::replace(&mut last, all.clone()) {
                continue;
            }
            let text = |guilty: &[Symbol]| parts.only(guilty, &others(&all, guilty));
            let judge = remembering(|guilty| self.bad.mark(self.build.build(&text(guilty))));
            let with_callees = |roots: &[Symbol]| parts.with_callees(roots, &all);
            let callers = match self.known_among(&all) {
                Some(known) if judge(&known)? == Mark::Bad => Some(known),
                _ => self.fewest(&all, &|it| judge(&with_callees(it)))?.map(|it| with_callees(&it)),
            };
            let Some(guilty) = callers.map(|it| self.fewest(&it, &judge)).transpose()?.flatten()
            else {
                continue;
            };
            let whole = self_contained(&Module::read(text(&guilty))?).print();
            let is_alike = self.bad.mark(self.build.unoptimised().build(&whole))? == Mark::Good;
            return Ok(
                is_alike.then(|| self.suspect(text(&guilty), &guilty, &others(&all, &guilty)))
            );
        }
        Ok(None)
    }

    /// With the other functions marked `optnone`, where the fault needs the whole module.
    fn in_place(&self) -> Result<Option<Suspect>> {
        let mut cleared = HashSet::new();
        let mark = |cleared: &_| self.bad.mark(self.build.build(&sparing(self.module, cleared)));
        let whole = self_contained(self.module).print();
        if self.bad.mark(self.build.unoptimised().build(&whole))? == Mark::Bad
            || mark(&cleared)? != Mark::Bad
        {
            return Ok(None);
        }
        for with_inline in [false, true] {
            let all = switchable(self.module, with_inline);
            let judge = remembering(|guilty| mark(&others(&all, guilty)));
            match judge(&[])? {
                Mark::Bad => cleared = others(&all, &[]),
                Mark::Skip => break,
                Mark::Good => {
                    let known = self.known_among(&all).filter(|it| !it.is_empty());
                    let Some(guilty) = self.fewest(known.as_ref().unwrap_or(&all), &judge)? else {
                        break;
                    };
                    let cleared = others(&all, &guilty);
                    return Ok(Some(self.suspect(
                        sparing(self.module, &cleared),
                        &guilty,
                        &cleared,
                    )));
                }
            }
        }
        Ok(Some(self.suspect(sparing(self.module, &cleared), &[], &cleared)))
    }

    /// The least of `all` that is bad, if any is.
    fn fewest(&self, all: &[Symbol], judge: Judge) -> Result<Option<Vec<Symbol>>> {
        // A compile costs as much as it optimises, so one half is tried and the other is assumed.
        let (mut rest, mut surely_bad) = (all, all);
        while rest.len() > 1 {
            let (first, second) = rest.split_at(rest.len() / 2);
            (rest, surely_bad) =
                if judge(first)? == Mark::Bad { (first, first) } else { (second, surely_bad) };
        }
        if !rest.is_empty() && judge(rest)? == Mark::Bad {
            return Ok(Some(rest.to_vec()));
        }
        if surely_bad.is_empty() || judge(surely_bad)? != Mark::Bad {
            return Ok(None);
        }
        // Several are needed together, and a caller mostly lies near its callee.
        'halving: while surely_bad.len() > 2 {
            let (half, quarter) = (surely_bad.len() / 2, surely_bad.len().div_ceil(4));
            for part in
                [&surely_bad[..half], &surely_bad[half..], &surely_bad[quarter..quarter + half]]
            {
                if judge(part)? == Mark::Bad {
                    surely_bad = part;
                    continue 'halving;
                }
            }
            break;
        }
        let needed = range::needed(1, surely_bad, MOST_FUNCTIONS, judge)?.items;
        Ok((judge(&needed)? == Mark::Bad).then_some(needed))
    }

    fn known_among(&self, all: &[Symbol]) -> Option<Vec<Symbol>> {
        let names = &self.known?.functions;
        Some(
            all.iter()
                .copied()
                .filter(|it| names.contains(&symbol_name(self.module, *it)))
                .collect(),
        )
    }

    fn suspect(&self, text: Vec<u8>, guilty: &[Symbol], cleared: &HashSet<Symbol>) -> Suspect {
        let name = |function: &Symbol| symbol_name(self.module, *function);
        let (functions, cleared) =
            (guilty.iter().map(name).collect(), cleared.iter().map(name).collect());
        Suspect { build: self.build.clone(), text, functions, cleared }
    }
}

fn others(all: &[Symbol], guilty: &[Symbol]) -> HashSet<Symbol> {
    let guilty: HashSet<_> = guilty.iter().collect();
    all.iter().filter(|it| !guilty.contains(it)).copied().collect()
}

fn remembering(
    judge: impl Fn(&[Symbol]) -> Result<Mark> + Sync,
) -> impl Fn(&[Symbol]) -> Result<Mark> + Sync {
    let marks = Mutex::new(HashMap::new());
    move |functions| {
        let mut marks = marks.lock().unwrap_or_else(PoisonError::into_inner);
        if !marks.contains_key(functions) {
            marks.insert(functions.to_vec(), judge(functions)?);
        }
        Ok(marks[functions])
    }
}
