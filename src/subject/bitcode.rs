//! Reads which LLVM wrote a bitcode file. An older LLVM may accept the file and lose part of it.

const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
/// Where the first record of the identification block begins, in bits: after the magic number,
/// the block's header and the definition of one abbreviation.
const FIRST_RECORD: usize = 32 + 64 + 27;
const UNABBREVIATED: usize = 3;
/// Enough for `LLVM100.`.
const PREFIX_LENGTH: usize = 8;

/// The major version in a producer string such as `LLVM19.1.7`.
pub(super) fn producer_major(mut bytes: &[u8]) -> Option<u32> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        bytes = bytes.get(u32::from_le_bytes(*bytes.get(8..)?.first_chunk()?) as usize..)?;
    }
    let mut bits = Bits { bytes, at: FIRST_RECORD };
    // A producer with a `-` in it, such as rustc's, does not fit the 6-bit alphabet.
    let is_char6 = bits.fixed(5)? != UNABBREVIATED;
    if !is_char6 {
        let _code = bits.vbr6()?;
    }
    let length = bits.vbr6()?.min(PREFIX_LENGTH);
    let letter =
        |_| if is_char6 { Some(CHAR6[bits.fixed(6)?]) } else { bits.vbr6()?.try_into().ok() };
    let producer = String::from_utf8((0..length).map(letter).collect::<Option<_>>()?).ok()?;
    producer.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    fn fixed(&mut self, width: usize) -> Option<usize> {
        let start = self.at;
        self.at += width;
        let bit = |at: usize| Some(usize::from(self.bytes.get(at / 8)? >> (at % 8) & 1));
        (0..width).map(|place| Some(bit(start + place)? << place)).sum()
    }

    /// Lengths and letters take at most two chunks.
    fn vbr6(&mut self) -> Option<usize> {
        let low = self.fixed(6)?;
        Some(if low < 32 { low } else { low - 32 + self.fixed(6)? * 32 })
    }
}
