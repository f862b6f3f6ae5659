//! Files in groups, one for each bug. Nothing here does I/O.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use super::journal::{FileResult, Known, Reported, Sample};

/// The endings, or whole names, of files that lie among inputs and are none.
const NO_INPUTS: &str = "txt md log json yaml yml toml csv sh py cmake d o README LICENSE Makefile";

/// The fields of `index.json`.
#[derive(Clone, Default, Serialize)]
pub struct Index {
    pub schema: u32,
    /// The largest first.
    pub groups: Vec<Group>,
    pub passing: Vec<String>,
    pub invalid: Vec<Untried>,
    pub left_out: Vec<Untried>,
}

#[derive(Clone, Serialize)]
pub struct Group {
    pub signature: String,
    /// The other signatures, which reduced to the same bug.
    pub merged: Vec<String>,
    pub title: String,
    pub pass: Option<String>,
    /// `None` until there is a report.
    pub folder: Option<String>,
    pub confirmed: bool,
    /// The smallest first.
    pub inputs: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Untried {
    pub input: String,
    pub reason: String,
}

impl Untried {
    pub fn new(path: &Path, reason: impl ToString) -> Self {
        Self { input: path.to_string_lossy().into(), reason: reason.to_string() }
    }

    pub fn may_be_input(&self) -> bool {
        let ending = self.input.rsplit(['.', '/']).next();
        !NO_INPUTS.split(' ').any(|it| Some(it) == ending)
    }
}

impl Known {
    /// The first report about the same bug as `report`, which may be itself.
    pub fn first_like<'a>(&'a self, report: &'a Reported) -> &'a Reported {
        let older = self.reports.iter().take_while(|it| it.signature != report.signature);
        let mut alike = older.filter(|it| it.marks.iter().any(|mark| report.marks.contains(mark)));
        alike.next().map_or(report, |it| self.first_like(it))
    }

    pub fn report_for(&self, signature: &str) -> Option<&Reported> {
        self.reports.iter().find(|it| it.signature == signature).map(|it| self.first_like(it))
    }
}

impl Index {
    /// This with `samples` added, which come smallest first.
    pub fn with(&self, samples: &[Sample], known: &Known, output: &Path) -> Self {
        let mut index = Self { schema: 1, ..self.clone() };
        let mut groups = BTreeMap::new();
        for sample in samples {
            let input = sample.path.to_string_lossy().into_owned();
            match known.files.get(&sample.hash) {
                None => {
                    index.left_out.push(Untried::new(&sample.path, "the run stopped before it"))
                }
                Some(FileResult::Passes) => index.passing.push(input),
                Some(FileResult::Invalid(reason) | FileResult::Unknown(reason)) => {
                    index.invalid.push(Untried::new(&sample.path, reason));
                }
                Some(FileResult::Fails { signature, summary }) => {
                    let report = known.report_for(signature);
                    let key = report.map_or(signature, |it| &it.signature);
                    let group = groups.entry(key).or_insert_with(|| Group {
                        signature: key.clone(),
                        merged: Vec::new(),
                        title: report.map_or(summary, |it| &it.title).clone(),
                        pass: report.and_then(|it| it.pass.clone()),
                        folder: report.map(|it| output.join(&it.folder).to_string_lossy().into()),
                        confirmed: report.is_some_and(|it| it.confirmed),
                        inputs: Vec::new(),
                    });
                    if signature != key && !group.merged.contains(signature) {
                        group.merged.push(signature.clone());
                    }
                    group.inputs.push(input);
                }
            }
        }
        index.groups = groups.into_values().collect();
        index.groups.sort_by_key(|group| std::cmp::Reverse(group.inputs.len()));
        index.passing.sort();
        index.left_out.sort_by(|a, b| a.input.cmp(&b.input));
        index
    }

    pub fn tally(&self) -> String {
        let failing: usize = self.groups.iter().map(|group| group.inputs.len()).sum();
        let (groups, passing, invalid) =
            (self.groups.len(), self.passing.len(), self.invalid.len());
        let left_out = format!(", {} left out", self.left_out.len());
        let left_out = if self.left_out.is_empty() { "" } else { &left_out };
        format!(
            "{failing} failing in {groups} groups, {passing} passing, {invalid} invalid{left_out}"
        )
        .replace(" 1 groups", " 1 group")
    }

    pub fn untried(&self) -> [(&str, &[Untried]); 2] {
        [("Invalid", &self.invalid), ("Left out", &self.left_out)]
    }

    pub fn markdown(&self) -> String {
        let mut page = format!("# Bugs\n\nFiles: {}.\n\n", self.tally());
        page += "| Files | Title | Pass | Report |\n|---|---|---|---|\n";
        for Group { title, pass, folder, confirmed, inputs, .. } in &self.groups {
            let doubt = if *confirmed { "" } else { " (not confirmed)" };
            let name = folder.as_ref().and_then(|it| it.rsplit('/').next());
            let link = name.map(|it| format!("[{it}]({it}/report.md){doubt}"));
            let (title, pass) = (code(title), pass.as_deref().map(code).unwrap_or_default());
            let cells = [inputs.len().to_string(), title, pass, link.unwrap_or("none".into())];
            page += &format!("| {} |\n", cells.map(|it| it.replace('|', "\\|")).join(" | "));
        }
        for group in &self.groups {
            page += &format!("\n## {}\n\n", code(&group.title));
            page.extend(group.inputs.iter().map(|input| format!("- {}\n", code(input))));
        }
        for (title, files) in self.untried().into_iter().filter(|it| !it.1.is_empty()) {
            page += &format!("\n## {title}\n\n");
            page.extend(
                files.iter().map(|it| format!("- {}: {}\n", code(&it.input), code(&it.reason))),
            );
        }
        page
    }
}

/// Markdown that shows `text` as it is, on one line.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", text.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_whose_reports_share_a_mark_are_one_group() {
        let mut known = Known::default();
        let mut samples = Vec::new();
        for (name, marks) in [("a", "1 2"), ("b", "3"), ("c", "4 2"), ("d|`", "5 4")] {
            let signature = name.to_owned();
            samples.push(Sample {
                path: name.into(),
                size: 0,
                hash: name.into(),
                is_lasting: true,
            });
            let summary = String::new();
            known.files.insert(name.into(), FileResult::Fails { signature: name.into(), summary });
            let marks = marks.split(' ').map(Into::into).collect();
            let (folder, title) = (name.into(), name.into());
            known.reports.push(Reported {
                signature,
                folder,
                title,
                pass: None,
                confirmed: true,
                marks,
            });
        }
        let index = Index::default().with(&samples, &known, "bugs".as_ref());
        let inputs: Vec<_> = index.groups.iter().map(|group| group.inputs.join(" ")).collect();
        assert_eq!(inputs, ["a c d|`", "b"]);
        assert_eq!(index.groups[0].merged, ["c", "d|`"]);
        assert!(index.markdown().contains("- `` d|` ``\n"));
    }
}
