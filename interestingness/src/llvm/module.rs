//! A parsed module. It lives as long as its context.

use std::ffi::{CString, c_uint};
use std::ptr::{null_mut, slice_from_raw_parts};

use super::api::{Api, Ref, to_string};

/// `LLVMAttributeFunctionIndex`.
const FUNCTION_INDEX: c_uint = c_uint::MAX;
/// `LLVMReturnStatusAction`.
const RETURN_STATUS: i32 = 2;

#[derive(Clone, Copy)]
pub(super) struct Module {
    api: &'static Api,
    context: Context,
    pub raw: Ref,
}

#[derive(Clone, Copy)]
pub(super) struct Context(Ref);

#[derive(Clone, Copy)]
pub(super) struct Function {
    module: Module,
    raw: Ref,
}

impl Context {
    /// `on_diagnostic` gets an `LLVMDiagnosticInfoRef` and `api`.
    pub fn new(api: &'static Api, on_diagnostic: extern "C" fn(Ref, Ref)) -> Self {
        // SAFETY: the context is new, and the handler's argument lives for ever.
        unsafe {
            let context = (api.c.LLVMContextCreate)();
            let argument = std::ptr::from_ref(api).cast_mut().cast();
            (api.c.LLVMContextSetDiagnosticHandler)(context, on_diagnostic, argument);
            Self(context)
        }
    }
}

impl Module {
    /// Reads text or bitcode, followed by a NUL that is not part of it.
    pub fn parse(api: &'static Api, context: Context, source: &[u8]) -> Result<Self, String> {
        let source = source.strip_suffix(b"\0").ok_or("the module does not end in a NUL")?;
        let (mut raw, mut message) = (null_mut(), null_mut());
        // SAFETY: a NUL follows the range, as the lexer needs. The parser takes the buffer and is
        // done with the bytes when it returns. On failure it sets `message` to a C string.
        unsafe {
            let (start, name) = (source.as_ptr(), c"<stdin>".as_ptr());
            let buffer =
                (api.c.LLVMCreateMemoryBufferWithMemoryRange)(start, source.len(), name, 1);
            match (api.c.LLVMParseIRInContext)(context.0, buffer, &mut raw, &mut message) {
                0 => Ok(Self { api, context, raw }),
                _ => Err(to_string(message)),
            }
        }
    }

    pub fn verify(self) -> Result<(), String> {
        let mut message = null_mut();
        // SAFETY: the module is live, and `message` is set to a C string.
        unsafe {
            match (self.api.c.LLVMVerifyModule)(self.raw, RETURN_STATUS, &mut message) {
                0 => Ok(()),
                _ => Err(to_string(message)),
            }
        }
    }

    /// LLVM's readers verify a module that has current debug info, to see if they must strip it.
    pub fn was_verified_when_read(self) -> bool {
        // SAFETY: the module is live.
        unsafe { (self.api.c.LLVMGetModuleDebugMetadataVersion)(self.raw) == 3 }
    }

    pub fn triple(self) -> String {
        // SAFETY: the module is live, and owns the C string.
        unsafe { to_string((self.api.c.LLVMGetTarget)(self.raw)) }
    }

    pub fn set_triple(self, triple: &str) {
        // SAFETY: the module is live, and copies the string.
        unsafe { (self.api.c.LLVMSetTarget)(self.raw, c_string(triple).as_ptr()) }
    }

    pub fn has_data_layout(self) -> bool {
        // SAFETY: the module is live, and the string has at least its NUL.
        unsafe { *(self.api.c.LLVMGetDataLayoutStr)(self.raw) != 0 }
    }

    /// The value of a module flag, if it is a string.
    pub fn flag(&self, name: &str) -> Option<&[u8]> {
        let (c, mut length) = (&self.api.c, 0);
        // SAFETY: each result is checked for null, and the context keeps its strings.
        unsafe {
            let flag = (c.LLVMGetModuleFlag)(self.raw, name.as_ptr(), name.len());
            let value = (!flag.is_null()).then(|| (c.LLVMMetadataAsValue)(self.context.0, flag))?;
            let start = (c.LLVMGetMDString)(value, &mut length);
            slice_from_raw_parts(start, length as usize).as_ref()
        }
    }

    /// Use the functions before any pass runs, since a pass may delete them.
    pub fn functions(self) -> impl Iterator<Item = Function> {
        let wrap = move |raw: Ref| (!raw.is_null()).then_some(Function { module: self, raw });
        // SAFETY: the module is live.
        let first = wrap(unsafe { (self.api.c.LLVMGetFirstFunction)(self.raw) });
        std::iter::successors(first, move |f| {
            // SAFETY: the function is one of the module's.
            wrap(unsafe { (self.api.c.LLVMGetNextFunction)(f.raw) })
        })
    }
}

impl Function {
    pub fn has_body(self) -> bool {
        // SAFETY: the function is live.
        unsafe { (self.module.api.c.LLVMIsDeclaration)(self.raw) == 0 }
    }

    pub fn attribute(&self, key: &str) -> Option<&[u8]> {
        let (c, mut length) = (&self.module.api.c, 0);
        // SAFETY: each result is checked for null, and the context keeps its attributes.
        unsafe {
            let (key, size) = (key.as_ptr(), key.len() as c_uint);
            let found = (c.LLVMGetStringAttributeAtIndex)(self.raw, FUNCTION_INDEX, key, size);
            let start =
                (!found.is_null()).then(|| (c.LLVMGetStringAttributeValue)(found, &mut length))?;
            Some(slice_from_raw_parts(start, length as usize).as_ref().unwrap_or_default())
        }
    }

    pub fn set_attribute(self, key: &str, value: &[u8]) {
        let (c, context) = (&self.module.api.c, self.module.context.0);
        let (key_size, size) = (key.len() as c_uint, value.len() as c_uint);
        // SAFETY: the function and its context are live, and LLVM copies both ranges.
        unsafe {
            let attribute = (c.LLVMCreateStringAttribute)(
                context,
                key.as_ptr(),
                key_size,
                value.as_ptr(),
                size,
            );
            (c.LLVMAddAttributeAtIndex)(self.raw, FUNCTION_INDEX, attribute);
        }
    }
}

/// Ends at the first NUL, as C would read it.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}
