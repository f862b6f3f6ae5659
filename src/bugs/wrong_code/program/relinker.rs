//! Builds the project's programs and libraries in other ways than the build did, and tests them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use interestingness::{Command, Ending, Logging, Options, Run, Sink, TestLog, View};
use signal_hook::consts::{SIGALRM, SIGXCPU};
use tempfile::TempDir;

use super::test::ProjectTest;
use crate::bugs::wrong_code::build::{Executable, Host, Made, made};
use crate::case::{Built, Context, Link, Substitutes, WHOLE_OUTPUT};
use crate::parallel::each;
use crate::trouble::{Explain, Result, Trouble};

/// A sound compile or link in a large build may well take minutes.
pub const BUILD_TIME: Duration = Duration::from_secs(600);

pub struct Relinker {
    pub cx: Context,
    pub built: Built,
    unoptimised: Mutex<Substitutes>,
    links_of_files: Mutex<HashMap<PathBuf, Option<usize>>>,
    /// What each link last made, and from what. Most probes change only one link.
    last_linked: Mutex<HashMap<usize, (Substitutes, Arc<TempDir>)>>,
    /// A test may well use a port or a file outside the project, so one runs at a time.
    one_at_a_time: Mutex<()>,
}

/// What a test is run on.
#[derive(Clone, Copy)]
pub enum Tested<'a> {
    /// The files that the build has left.
    Own,
    /// Its links made again, with these in place of some units.
    Relinked(&'a Substitutes),
}

/// The rest of the program, around some units that are one module.
#[derive(Clone)]
pub struct RestOfProgram {
    pub relinker: Arc<Relinker>,
    pub test: ProjectTest,
    pub substitutes: Substitutes,
    pub units: Vec<usize>,
    /// An object with all of those units, whose functions give way to the module's.
    pub remainder: Option<PathBuf>,
}

impl Relinker {
    pub fn new(cx: &Context, built: Built) -> Self {
        let (unoptimised, links_of_files, last_linked, one_at_a_time) = Default::default();
        Self { cx: cx.clone(), built, unoptimised, links_of_files, last_linked, one_at_a_time }
    }

    pub fn link_of(&self, file: &Path) -> Option<usize> {
        *lock(&self.links_of_files).entry(file.into()).or_insert_with(|| self.built.link_of(file))
    }

    /// All that go into what the test loads.
    pub fn units(&self, test: &ProjectTest) -> BTreeSet<usize> {
        test.links().iter().flat_map(|it| self.built.links[*it].units()).collect()
    }

    /// Those that can be tried both ways.
    pub fn optimised_units(&self, test: &ProjectTest) -> Vec<usize> {
        let is_such =
            |it: &usize| self.built.units[*it].is_optimised() && self.built.units[*it].has_source();
        self.units(test).into_iter().filter(is_such).collect()
    }

    /// The unoptimised object of each of those.
    pub fn unoptimised(&self, test: &ProjectTest) -> Result<Substitutes> {
        let (units, mut known) = (self.optimised_units(test), lock(&self.unoptimised));
        let new = Vec::from_iter(units.iter().copied().filter(|it| !known.contains_key(it)));
        ensure!(
            !new.iter().any(|it| self.built.units[*it].merges_crates),
            "rustc has merged the crates, and only lld could link them apart. Build without LTO, \
             as with CARGO_PROFILE_RELEASE_LTO=off"
        );
        if !new.is_empty() {
            self.cx.note(format_args!(
                "compiling {} of the files again without optimisation",
                new.len()
            ));
            let made = self.recompile(&new, |unit| self.built.units[unit].unoptimising())?;
            known.extend(made.context("cannot build the program without optimisation")?);
        }
        Ok(units.into_iter().map(|it| (it, known[&it].clone())).collect())
    }

    /// Compiles each of `units` again, with the flags that `flags` gives for it.
    pub fn recompile(
        &self,
        units: &[usize],
        flags: impl Fn(usize) -> Vec<String> + Sync,
    ) -> Made<Substitutes> {
        let folder = self.cx.temp_folder()?.keep();
        let compiled = each(self.cx.jobs, units, |&unit| {
            let object = folder.join(format!("{unit}.o"));
            let made =
                self.make("the compile", &self.built.units[unit].command(&flags(unit), &object))?;
            Ok::<_, Trouble>(made.map(|_| (unit, object)))
        });
        Ok(compiled?.into_iter().collect())
    }

    pub fn link(&self, test: &ProjectTest, tested: Tested) -> Made<Executable> {
        let folder = self.cx.temp_folder()?;
        let view = established!(self.view(test, tested, folder.path()));
        let command = self.cx.pool.in_view(&view, &test.whole_command(), folder.path())?;
        Ok(Ok(Executable { command, _folder: folder }))
    }

    /// The test's view, with each product linked into `folder`.
    fn view(&self, test: &ProjectTest, tested: Tested, folder: &Path) -> Made<View> {
        let Tested::Relinked(substitutes) = tested else { return Ok(Ok(test.view.clone())) };
        self.view_with(test, folder, |number, link, output| {
            let units = link.units();
            let mut own = substitutes.clone();
            own.retain(|unit, _| units.contains(unit));
            let last = lock(&self.last_linked).get(&number).filter(|it| it.0 == own).cloned();
            let made = match last {
                Some((_, made)) => made,
                None => {
                    let made = Arc::new(self.cx.temp_folder()?);
                    established!(self.make_link(link, &own, &[], &made.path().join(name_of(link))));
                    lock(&self.last_linked).insert(number, (own, made.clone()));
                    made
                }
            };
            Ok(Ok(std::fs::hard_link(made.path().join(name_of(link)), output)?))
        })
    }

    /// `make` gets each link with its number, and a path in a folder of its own to write.
    pub fn view_with(
        &self,
        test: &ProjectTest,
        folder: &Path,
        make: impl Fn(usize, &Link, &Path) -> Made<()> + Sync,
    ) -> Made<View> {
        let made = each(self.cx.jobs, &Vec::from_iter(test.links()), |&number| {
            let (link, own) = (&self.built.links[number], folder.join(format!("link-{number}")));
            let output = own.join(name_of(link));
            std::fs::create_dir(own)?;
            Ok::<_, Trouble>(make(number, link, &output)?.map(|()| (number, output)))
        });
        let files: BTreeMap<_, _> = established!(made.map(Result::from_iter));
        let swaps = test.products.iter().map(|(place, link)| (place.clone(), files[link].clone()));
        Ok(Ok(View { swaps: swaps.collect(), ..test.view.clone() }))
    }

    pub fn make_link(
        &self,
        link: &Link,
        substitutes: &Substitutes,
        added: &[OsString],
        output: &Path,
    ) -> Made<()> {
        for command in link.commands(substitutes, added, output) {
            established!(self.make("the link", &command));
        }
        Ok(Ok(()))
    }

    /// `command` is that of an executable made for `test`.
    pub fn test(&self, test: &ProjectTest, command: &Command, limit: Duration) -> Result<Run> {
        let (options, stdout) = (Options::timeout(limit), Sink::Capture(WHOLE_OUTPUT));
        self.run(test, command, &Options { stdout, dump_on_timeout: false, ..options })
    }

    /// Also tells what the test did. Each of its processes has `--timeout`, and all have `limit`.
    pub fn logged(
        &self,
        test: &ProjectTest,
        tested: Tested,
        limit: Duration,
        stops_at_build: bool,
    ) -> Result<(Run, TestLog)> {
        let folder = self.cx.temp_folder()?;
        let (file, process_limit) = (folder.path().join("log"), self.cx.timeout().min(limit));
        let view = self.view(test, tested, folder.path())?.context("cannot repeat the link")?;
        let logging = Some(Logging { file: file.clone(), stops_at_build, process_limit });
        let command = self.cx.pool.in_view(
            &View { logging, ..view },
            &test.whole_command(),
            folder.path(),
        )?;
        let mut run = self.test(test, &command, limit)?;
        if matches!(run.ending, Ending::Signal(SIGXCPU | SIGALRM)) {
            run.ending = Ending::TimedOut;
        }
        Ok((run, TestLog::read(&file).context("cannot tell what the test loads")?))
    }

    fn run(&self, test: &ProjectTest, command: &Command, options: &Options) -> Result<Run> {
        let _alone = lock(&self.one_at_a_time);
        let run = self.cx.exec(command, options)?;
        match run.trouble_with_view() {
            Some(why) => Err(std::io::Error::other(format!("cannot run the test: {why}")).into()),
            None => Ok(test.seen(run)),
        }
    }

    fn make(&self, step: &'static str, command: &Command) -> Made<Run> {
        made(step, self.cx.exec(command, &Options::timeout(BUILD_TIME))?)
    }
}

impl Host for RestOfProgram {
    fn link(&self, object: &Path, sources: &[OsString], folder: &Path) -> Made<Command> {
        let (relinker, mut objects) = (&self.relinker, vec![object.to_owned()]);
        objects.extend(self.remainder.clone());
        for source in sources {
            let output = folder.join(format!(".{}.o", objects.len()));
            let words = ["cc".as_ref(), "-c".as_ref(), "-fPIC".as_ref(), &**source, "-o".as_ref()];
            established!(
                relinker.make("cc", &Command::new(words.into_iter().chain([output.as_ref()])))
            );
            objects.push(output);
        }
        // As one object they go wherever the unit went, into an archive too.
        let mut whole = object.to_owned();
        if objects.len() > 1 {
            whole = folder.join(".whole.o");
            let words = ["ld", "-r", "-o"].map(PathBuf::from).into_iter().chain([whole.clone()]);
            established!(relinker.make("ld -r", &Command::new(words.chain(objects))));
        }
        let mut substitutes = self.substitutes.clone();
        substitutes.extend(self.units.iter().map(|it| (*it, whole.clone())));
        let view = established!(relinker.view(&self.test, Tested::Relinked(&substitutes), folder));
        Ok(Ok(relinker.cx.pool.in_view(&view, &self.test.whole_command(), folder)?))
    }

    fn run(&self, command: &Command, options: &Options) -> Result<Run> {
        self.relinker.run(&self.test, command, options)
    }
}

/// A linker may write it into the file.
fn name_of(link: &Link) -> &Path {
    link.product.path.file_name().unwrap_or_default().as_ref()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
