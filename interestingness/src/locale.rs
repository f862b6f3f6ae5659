//! The C library's messages in the user's language.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;

unsafe extern "C" {
    fn strerror_l(errno: c_int, locale: libc::locale_t) -> *const c_char;
}

/// How the programs that we start may word an `errno`: in English, and in the environment's locale.
/// Runs keep that locale, since a user's script may rely on it.
pub fn error_texts(errno: i32) -> Vec<Vec<u8>> {
    let mut texts: Vec<_> = [c"C", c""].into_iter().filter_map(|it| text_in(it, errno)).collect();
    texts.dedup();
    texts
}

/// `None` if the locale is not installed.
fn text_in(locale: &CStr, errno: i32) -> Option<Vec<u8>> {
    let categories = libc::LC_MESSAGES_MASK | libc::LC_CTYPE_MASK;
    // SAFETY: the locale is new and ours alone. `strerror_l` returns a C string, which is copied
    // before the locale is freed.
    unsafe {
        let locale = libc::newlocale(categories, locale.as_ptr(), null_mut());
        if locale.is_null() {
            return None;
        }
        let text = CStr::from_ptr(strerror_l(errno, locale)).to_bytes().to_vec();
        libc::freelocale(locale);
        Some(text)
    }
}
