//! The target: its datalayout, and the form of its `va_list`.

use bstr::ByteSlice;
use ir::{ItemKind, Module};

/// What LLVM assumes where a datalayout is silent.
const DEFAULTS: &str = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32:64-f16:16-f32:32-f64:64-f128:128";
/// A module with no datalayout is compiled for the host, whose alignments are natural.
const HOST: &str = "i64:64-i128:128";

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub big_endian: bool,
    pub pointer_width: u32,
    pub va_list: VaList,
    pub is_gpu: bool,
    /// Whether its vector instructions take denormals for zeros, as 32-bit Arm's do.
    pub vectors_flush: bool,
    /// Where a kernel's arguments start in their segment.
    pub first_argument: u64,
    /// Address spaces whose pointers differ from those of space 0, with their widths.
    odd_spaces: Vec<(u32, u32)>,
    /// The letter, the width in bits, and the alignment. A later entry wins.
    alignments: Vec<(char, u64, Alignment)>,
}

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alignment {
    pub required: u64,
    pub preferred: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum VaList {
    #[default]
    X86_64,
    AArch64,
    /// A pointer to the next argument.
    Pointer,
    Unknown,
}

impl Layout {
    pub fn of(module: &Module) -> Layout {
        let setting = |keyword: &str| {
            let mut settings = module.items_of(ItemKind::Setting).map(|item| item.statement());
            let found = settings.rfind(|it| it.keyword() == keyword.as_bytes())?;
            found.at(found.span).split_str("\"").nth(1)?.to_str().ok().filter(|it| !it.is_empty())
        };
        let mut layout = Layout::default();
        for entry in DEFAULTS.split('-').chain(setting("datalayout").unwrap_or(HOST).split('-')) {
            layout.add(entry);
        }
        let triple = setting("triple").unwrap_or(std::env::consts::ARCH);
        layout.is_gpu = triple.starts_with("amdgcn") || triple.starts_with("nvptx");
        layout.vectors_flush = layout.pointer_width == 32
            && (triple.starts_with("arm") || triple.starts_with("thumb"));
        let has_runtime = ["amdhsa", "amdpal", "mesa3d"].iter().any(|it| triple.contains(it));
        layout.first_argument = if has_runtime { 0 } else { 36 };
        layout.va_list = match triple.split('-').next().unwrap_or_default() {
            _ if triple.contains("windows") => VaList::Unknown,
            "x86_64" if layout.pointer_width == 64 => VaList::X86_64,
            "aarch64" | "arm64" if !triple.contains("apple") => VaList::AArch64,
            "aarch64" | "arm64" | "i386" | "i686" | "riscv64" => VaList::Pointer,
            _ => VaList::Unknown,
        };
        layout
    }

    fn add(&mut self, entry: &str) -> Option<()> {
        let letter = entry.chars().next()?;
        let mut numbers = entry.get(1..)?.split(':').map(|number| number.parse::<u16>().ok());
        let first = numbers.next()?.unwrap_or(0);
        match letter {
            'e' | 'E' => self.big_endian = letter == 'E',
            'p' | 'i' | 'f' | 'v' => {
                let width = if letter == 'p' { numbers.next()?? } else { first };
                if letter == 'p' && first != 0 {
                    let odd = u32::from(width) != self.pointer_width;
                    self.odd_spaces.extend(odd.then_some((first.into(), width.into())));
                    return None;
                } else if letter == 'p' {
                    self.pointer_width =
                        matches!(width, 32 | 64).then_some(width.into()).unwrap_or(0);
                }
                let bytes = |bits: u16| u64::from(bits / 8).next_power_of_two();
                let required = bytes(numbers.next()??);
                let preferred = numbers.next().flatten().map_or(required, bytes);
                self.alignments.push((letter, width.into(), Alignment { required, preferred }));
            }
            _ => {}
        }
        Some(())
    }

    /// The width of the pointers of an address space, if they are modelled.
    pub fn width_in(&self, space: u32) -> Option<u32> {
        match self.odd_spaces.iter().rfind(|it| it.0 == space) {
            Some((_, width)) => Some(*width).filter(|it| self.may_be_pointer(*it)),
            None => Some(self.pointer_width),
        }
    }

    #[inline]
    pub fn may_be_pointer(&self, width: u32) -> bool {
        width == self.pointer_width || self.is_gpu && width == 32
    }

    pub fn alignment(&self, letter: char, width: u64) -> Alignment {
        let entries = || self.alignments.iter().rev().filter(|entry| entry.0 == letter);
        let entry = match letter {
            // An integer takes after the next wider one that is listed, or else the widest.
            'i' => entries().min_by_key(|entry| (entry.1 < width, entry.1.abs_diff(width))),
            _ => entries().find(|entry| entry.1 == width),
        };
        let natural = width.div_ceil(8).next_power_of_two();
        entry.map_or(Alignment { required: natural, preferred: natural }, |entry| entry.2)
    }
}
