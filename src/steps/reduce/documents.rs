//! The document that each format is read as. Nothing else lists them.

use interestingness::Format;
use ir::{Bytes, Module};
use reducers::{Counts, Document, Outcome, Reducer};
use source::Unit;

use super::Planned;
use super::selection::{Selection, listing};
use crate::case::{Bug, Input};
use crate::trouble::{Result, Trouble};

/// `text` is no binary form.
pub fn counts(text: &Input, bug: &dyn Bug) -> Result<Counts> {
    let bytes = text.bytes.clone();
    Ok(match text.format {
        Format::Text | Format::Bitcode => text.parsed(Module::read(bytes))?.counts(),
        Format::Mir => text.parsed(ir::mir::File::read(bytes))?.counts(),
        Format::Mlir | Format::MlirBytecode => read_mlir(bytes, bug)?.counts(),
        Format::Source(_) => Unit::read(&bytes).counts(),
    })
}

/// Refuses what our own reader does, and names of reducers that the format lacks. IR, which may be
/// large, is left for the caller to read once. `of_ir` are the reducers that kinds of bug add.
pub fn check(
    input: &Input,
    selection: &Selection,
    of_ir: &'static [Reducer<Module>],
) -> Result<()> {
    match input.format {
        Format::Mir => {
            input.parsed(ir::mir::File::read(input.bytes.clone()))?;
            selection.reducers::<ir::mir::File>(&[]).map(drop)
        }
        Format::Mlir | Format::MlirBytecode => selection.reducers::<mlir::Module>(&[]).map(drop),
        Format::Source(_) => selection.reducers::<Unit>(&[]).map(drop),
        _ => selection.reducers(of_ir).map(drop),
    }
}

/// One line for each reducer.
pub fn reducers_of(format: Format, of_ir: &[Reducer<Module>]) -> String {
    match format {
        Format::Mir => listing::<ir::mir::File>(&[]),
        Format::Mlir | Format::MlirBytecode => listing::<mlir::Module>(&[]),
        Format::Source(_) => listing::<Unit>(&[]),
        _ => listing(of_ir),
    }
}

/// Only the user's tool reads any form but the generic one.
fn read_mlir(text: Bytes, bug: &dyn Bug) -> Result<mlir::Module> {
    let module = match (mlir::Module::read(&text), bug.conversion()) {
        (Err(mlir::ReadError::Syntax { .. }), Some(tool)) => {
            mlir::Module::read(&tool.editable(&text)?)
        }
        (module, _) => module,
    };
    let path = bug.subject().case.input.path.display();
    module.map_err(|error| Trouble::Unable(format!("{path}, in the generic form: {error}")))
}

impl Planned<'_> {
    /// `module` is the input, if that is IR and has been read already.
    pub(super) fn run(&self, module: Option<Module>) -> Result<(Outcome, [Counts; 2])> {
        let (job, input) = (self.job, &self.job.bug.subject().case.input);
        match input.format {
            Format::Text | Format::Bitcode => self.search(
                module.map(|it| job.in_compilers_dialect(it)),
                self.plan.added,
                |text| Ok(job.in_compilers_dialect(input.parsed(Module::read(text))?)),
            ),
            Format::Mir => self.search(None, &[], |text| job.read_mir(text)),
            Format::Mlir | Format::MlirBytecode => {
                self.search(None, &[], |text| read_mlir(text, job.bug))
            }
            Format::Source(_) => self.search(None, &[], |text| Ok(Unit::read(&text))),
        }
    }
}
