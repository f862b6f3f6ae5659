//! Tokens, and the words that they share.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// A spelling that is stored once. Each `char` stands for one byte of the file, whatever its encoding.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Word(&'static &'static str);

impl Word {
    pub fn new(text: &str) -> Self {
        static WORDS: LazyLock<Mutex<FxHashMap<&str, Word>>> = LazyLock::new(Mutex::default);
        let mut words = WORDS.lock().unwrap_or_else(PoisonError::into_inner);
        words.get(text).copied().unwrap_or_else(|| {
            let word = Self(Box::leak(Box::new(&*String::from(text).leak())));
            words.insert(word.text(), word);
            word
        })
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) if text.is_ascii() => Self::new(text),
            _ => Self::new(&bytes.iter().copied().map(char::from).collect::<String>()),
        }
    }

    pub fn text(self) -> &'static str {
        self.0
    }

    pub fn write(self, out: &mut Vec<u8>) {
        match self.text() {
            text if text.is_ascii() => out.extend_from_slice(text.as_bytes()),
            text => out.extend(text.chars().map(|it| it as u8)),
        }
    }
}

impl PartialEq for Word {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Hash for Word {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    /// A keyword that names a type, such as `unsigned`.
    Type,
    /// A keyword that a declaration can do without, such as `inline`.
    Specifier,
    Keyword,
    Literal,
    /// An operator, a separator, or a bracket that has no partner.
    Mark,
    /// A bracket, the `<` of a template, or the `#` of a directive, which its line break closes.
    Open,
    Close,
    /// A quote that is never closed, with the rest of its line.
    Unclosed,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    /// It stays with the token from version to version, so that an edit is known again.
    pub id: u64,
    pub word: Word,
    pub kind: Kind,
    /// The space and comments before it, unless those are left to the layout.
    pub before: Option<Word>,
    /// It came with space on both sides, which tells `a * b` from `T *p`.
    pub is_spaced: bool,
}

impl Token {
    pub fn new(text: &str) -> Self {
        let kind = match text {
            "(" | "[" | "{" => Kind::Open,
            ")" | "]" | "}" => Kind::Close,
            _ if text.starts_with(|it: char| it.is_ascii_digit() || it == '"') => Kind::Literal,
            _ if text.starts_with(|it: char| it.is_alphabetic() || it == '_') => kind_of_word(text),
            _ => Kind::Mark,
        };
        Self { id: 0, word: Word::new(text), kind, before: None, is_spaced: false }
    }

    pub fn text(&self) -> &'static str {
        self.word.text()
    }

    /// A copy for the place of the token with the id `site`.
    pub fn moved_to(self, site: u64) -> Self {
        Self { id: FxBuildHasher.hash_one((self.id, site)), before: None, ..self }
    }
}

const TYPES: &str = "void bool _Bool char wchar_t char8_t char16_t char32_t short int long signed \
    unsigned float double auto __auto_type __int128 _Float16 __fp16 __bf16 __float128 _Complex \
    __complex__ __signed__";
const SPECIFIERS: &str = "const volatile restrict __restrict __restrict__ __const __volatile__ \
    static extern inline __inline __inline__ constexpr consteval constinit explicit virtual \
    mutable register thread_local _Thread_local __thread friend override final noexcept \
    _Noreturn __extension__ __attribute__ __attribute __declspec alignas _Alignas";
const KEYWORDS: &str = "alignof _Alignof __alignof __alignof__ asm __asm __asm__ break case catch \
    class concept const_cast continue co_await co_return co_yield decltype __decltype default \
    delete do dynamic_cast else enum export false for goto if namespace new nullptr operator \
    private protected public reinterpret_cast requires return sizeof static_assert _Static_assert \
    static_cast struct switch template this throw true try typedef typeid typename typeof \
    __typeof __typeof__ union using while _Atomic _BitInt _Generic";

pub fn kind_of_word(text: &str) -> Kind {
    static KINDS: LazyLock<FxHashMap<&str, Kind>> = LazyLock::new(|| {
        [(TYPES, Kind::Type), (SPECIFIERS, Kind::Specifier), (KEYWORDS, Kind::Keyword)]
            .into_iter()
            .flat_map(|(words, kind)| words.split_whitespace().map(move |word| (word, kind)))
            .collect()
    });
    KINDS.get(text).copied().unwrap_or(Kind::Name)
}
