//! Ranges of bytes, and replacing them.

use bytes::Bytes;

/// Joins anything that is bytes into one [`Bytes`](crate::Bytes).
#[macro_export]
macro_rules! cat {
    ($($piece:expr),+ $(,)?) => {
        $crate::Bytes::from([$(AsRef::<[u8]>::as_ref(&$piece)),+].concat())
    };
}

/// A range of bytes in the text of one statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: u32, end: u32) -> Self {
        Self { start, end }
    }

    pub fn empty(at: u32) -> Self {
        Self::new(at, at)
    }

    pub fn all(text: &[u8]) -> Self {
        Self::new(0, text.len() as u32)
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn contains(self, inner: Span) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }

    pub fn of(self, text: &[u8]) -> &[u8] {
        text.get(self.start as usize..self.end as usize).unwrap_or_default()
    }

    pub(crate) fn shifted(self, by: u32) -> Self {
        Self::new(self.start + by, self.end + by)
    }
}

pub(crate) type Splices = Vec<(Span, Bytes)>;

/// Replaces each span by its text. Of spans that overlap, the outermost and then the first wins.
pub(crate) fn splice(text: &[u8], mut splices: Splices) -> Bytes {
    splices.sort_by_key(|(span, _)| (span.start, !span.is_empty(), std::cmp::Reverse(span.end)));
    let mut out = Vec::with_capacity(text.len());
    let mut copied = 0;
    for (span, replacement) in splices {
        if span.start >= copied {
            out.extend_from_slice(Span::new(copied, span.start).of(text));
            out.extend_from_slice(&replacement);
            copied = span.end;
        }
    }
    out.extend_from_slice(text.get(copied as usize..).unwrap_or_default());
    out.into()
}

pub(crate) fn comma_separated<T: AsRef<[u8]>>(pieces: impl IntoIterator<Item = T>) -> Vec<u8> {
    bstr::join(", ", pieces)
}
