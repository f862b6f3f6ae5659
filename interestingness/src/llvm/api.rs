//! The functions that we take from libLLVM.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// Any of LLVM's opaque objects.
pub(super) type Ref = *mut c_void;
pub(super) type Text = *const c_char;
/// A string that LLVM allocates for the caller.
pub(super) type Message = *mut c_char;

/// Declares a table of functions. Each is found by its own name, or by the first of its symbols.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident {
        $($name:ident($($argument:ty),*) $(-> $result:ty)? $(= [$($symbol:literal),+])?;)*
    }) => {
        $(#[$doc])*
        #[allow(non_snake_case)]
        pub(super) struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl $table {
            fn load(library: &Library) -> Result<Self, String> {
                Ok(Self {
                    // SAFETY: the type is the one declared for this name in the table.
                    $($name: unsafe { find(library, &[$($($symbol,)+)? stringify!($name)]) }
                        .ok_or(concat!("it lacks ", stringify!($name)))?,)*
                })
            }
        }
    };
}

table! {
    /// The C API, as every LLVM from 13 has it.
    C {
        LLVMContextCreate() -> Ref;
        LLVMContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, Ref), Ref);
        LLVMGetDiagInfoDescription(Ref) -> Message;
        LLVMGetDiagInfoSeverity(Ref) -> c_int;
        LLVMEnablePrettyStackTrace();
        LLVMParseCommandLineOptions(c_int, *const Text, Text);
        LLVMCreateMemoryBufferWithMemoryRange(*const u8, usize, Text, c_int) -> Ref;
        LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> c_int;
        LLVMVerifyModule(Ref, c_int, *mut Message) -> c_int;
        LLVMGetModuleDebugMetadataVersion(Ref) -> c_uint;
        LLVMPrintModuleToFile(Ref, Text, *mut Message) -> c_int;
        LLVMWriteBitcodeToFile(Ref, Text) -> c_int;
        LLVMGetTarget(Ref) -> Text;
        LLVMSetTarget(Ref, Text);
        LLVMGetDataLayoutStr(Ref) -> Text;
        LLVMSetModuleDataLayout(Ref, Ref);
        LLVMGetModuleFlag(Ref, *const u8, usize) -> Ref;
        LLVMMetadataAsValue(Ref, Ref) -> Ref;
        LLVMGetMDString(Ref, *mut c_uint) -> *const u8;
        LLVMGetFirstFunction(Ref) -> Ref;
        LLVMGetNextFunction(Ref) -> Ref;
        LLVMIsDeclaration(Ref) -> c_int;
        LLVMGetStringAttributeAtIndex(Ref, c_uint, *const u8, c_uint) -> Ref;
        LLVMGetStringAttributeValue(Ref, *mut c_uint) -> *const u8;
        LLVMCreateStringAttribute(Ref, *const u8, c_uint, *const u8, c_uint) -> Ref;
        LLVMAddAttributeAtIndex(Ref, c_uint, Ref);
        LLVMGetDefaultTargetTriple() -> Message;
        LLVMNormalizeTargetTriple(Text) -> Message;
        LLVMGetHostCPUName() -> Message;
        LLVMGetHostCPUFeatures() -> Message;
        LLVMGetTargetFromTriple(Text, *mut Ref, *mut Message) -> c_int;
        LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
        LLVMCreateTargetDataLayout(Ref) -> Ref;
        LLVMSetTargetMachineAsmVerbosity(Ref, c_int);
        LLVMTargetMachineEmitToFile(Ref, Ref, Text, c_int, *mut Message) -> c_int;
        LLVMCreatePassBuilderOptions() -> Ref;
        LLVMPassBuilderOptionsSetVerifyEach(Ref, c_int);
        LLVMPassBuilderOptionsSetDebugLogging(Ref, c_int);
        LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
        LLVMGetErrorMessage(Ref) -> Message;
        LLVMCreatePassManager() -> Ref;
        LLVMRunPassManager(Ref, Ref) -> c_int;
        LLVMDisposePassManager(Ref);
    }
}

table! {
    /// C++ functions that do what the C API cannot: report unknown flags, run llc's verifiers,
    /// schedule codegen ahead of the fork and keep use-list order. A mangled name spells out its
    /// parameters, so a build that changes one is not called wrongly; it gets the C API instead.
    /// A `StringRef` is passed as a pointer and a length.
    Cxx {
        // The trailing parameters, of which LLVM 22 has one more, are all null or false.
        parse_flags(c_int, *const Text, Text, usize, usize, usize, usize, usize) -> bool = [
            "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamES2_b",
            "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamEPNS_3vfs10FileSystemES2_b"
        ];
        open_stream(Ref, c_int, bool, bool, c_int) =
            ["_ZN4llvm14raw_fd_ostreamC1EibbNS_11raw_ostream11OStreamKindE"];
        close_stream(Ref) = ["_ZN4llvm14raw_fd_ostreamD1Ev"];
        print(Ref, Ref, usize, bool, bool) =
            ["_ZNK4llvm6Module5printERNS_11raw_ostreamEPNS_24AssemblyAnnotationWriterEbb"];
        write_bitcode(Ref, Ref, bool, usize, bool, usize) = [
            "_ZN4llvm18WriteBitcodeToFileERKNS_6ModuleERNS_11raw_ostreamEbPKNS_18ModuleSummaryIndexEbPSt5arrayIjLm5EE",
            "_ZN4llvm18WriteBitcodeToFileERKNS_6ModuleERNS_11raw_ostreamEbPKNS_18ModuleSummaryIndexEbPNSt3__15arrayIjLm5EEE"
        ];
        add_codegen_passes(Ref, Ref, Ref, usize, c_int, bool, usize) -> bool = [
            "_ZN4llvm17LLVMTargetMachine19addPassesToEmitFileERNS_6legacy15PassManagerBaseERNS_17raw_pwrite_streamEPS4_NS_15CodeGenFileTypeEbPNS_28MachineModuleInfoWrapperPassE",
            "_ZN4llvm24CodeGenTargetMachineImpl19addPassesToEmitFileERNS_6legacy15PassManagerBaseERNS_17raw_pwrite_streamEPS4_NS_15CodeGenFileTypeEbPNS_28MachineModuleInfoWrapperPassE"
        ];
        pass_registry() -> Ref = ["_ZN4llvm12PassRegistry15getPassRegistryEv"];
        run_signal_handlers() = ["_ZN4llvm3sys17RunSignalHandlersEv"];
        print_stack_on_signal(Text, usize, bool) =
            ["_ZN4llvm3sys28PrintStackTraceOnErrorSignalENS_9StringRefEb"];
    }
}

/// The C API initialises all targets only through inline functions, so we name them.
const TARGETS: &str = "AArch64 AMDGPU ARC ARM AVR BPF CSKY DirectX Hexagon Lanai LoongArch M68k \
    MSP430 Mips NVPTX PowerPC RISCV SPIRV Sparc SystemZ VE WebAssembly X86 XCore Xtensa";
const TARGET_PARTS: [&str; 5] = ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"];
/// The groups of legacy passes that llc registers, so that flags such as `-stop-after` know them.
const PASS_GROUPS: &str = "Core CodeGen ScalarOpts Vectorization TransformUtils Target";

pub(super) struct Api {
    pub c: C,
    pub cxx: Option<Cxx>,
    /// From LLVM 16.
    pub get_version: Option<unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint)>,
    library: Library,
}

impl Api {
    /// The library stays loaded for the life of the process.
    pub fn load(path: &OsStr) -> Result<&'static Self, String> {
        // SAFETY: this runs the initialisers of the library that the user chose as their compiler.
        // Binding every symbol now spares each forked child the work.
        let library =
            unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
            })?;
        let c = C::load(&library).map_err(|lack| format!("{lack}; LLVM 13 or later is needed"))?;
        // SAFETY: the type is that of the declaration in llvm-c/Core.h.
        let get_version = unsafe { find(&library, &["LLVMGetVersion"]) };
        Ok(Box::leak(Box::new(Self { c, cxx: Cxx::load(&library).ok(), get_version, library })))
    }

    pub fn register_targets_and_passes(&self) {
        for target in TARGETS.split(' ') {
            for part in TARGET_PARTS {
                let name = format!("LLVMInitialize{target}{part}");
                // SAFETY: llvm-c/Target.h declares each of these as `void (void)`.
                unsafe { find::<extern "C" fn()>(&self.library, &[&name]) }.inspect(|call| call());
            }
        }
        let Some(cxx) = &self.cxx else { return };
        for group in PASS_GROUPS.split(' ') {
            let function = format!("initialize{group}");
            let name = format!("_ZN4llvm{}{function}ERNS_12PassRegistryE", function.len());
            // SAFETY: the mangled name says that it takes a `PassRegistry &`, and it gets one.
            unsafe {
                if let Some(call) = find::<unsafe extern "C" fn(Ref)>(&self.library, &[&name]) {
                    call((cxx.pass_registry)());
                }
            }
        }
    }
}

/// # Safety
/// `F` must be the type of the function, and the library must outlive its use.
unsafe fn find<F: Copy>(library: &Library, names: &[&str]) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    names.iter().find_map(|&name| unsafe { library.get::<F>(name) }.ok().map(|symbol| *symbol))
}

/// # Safety
/// `text` must be null or end in a NUL.
pub(super) unsafe fn to_string(text: Text) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for the NUL.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
