//! From text to a module, and from a module to machine code.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};
use stepwell_dialects::{DataLayout, Vendor};
use stepwell_import::Outline;
use stepwell_ir::{Context, Diagnostic, Dialect, Loc, Module, Registry, Result, Source, limits};
use stepwell_passes::{Backend, Env, FileType, Options, Output, Pass, PassManager, Step, Target, Timings};

use crate::Error;
use crate::build::Program;
use crate::targets::{self, Hints};

/// What to compile for, and how.
#[derive(Clone, Default, Debug)]
pub struct Settings {
    /// The processor, such as `sm_90` or `gfx942`. Without one, the input's own counts.
    pub cpu: Option<String>,
    /// The target triple, or only its architecture. It must agree with the processor.
    pub triple: Option<String>,
    /// Features in LLVM's spelling, such as `+ptx87`.
    pub features: Vec<String>,
    /// Whether NVPTX pointers into shared, constant and local memory have 32 bits.
    pub short_pointers: bool,
    /// The form of the output.
    pub file_type: FileType,
    /// How to optimise.
    pub options: Options,
    /// How many threads compile functions; 0 and 1 both mean the caller's alone.
    pub threads: usize,
}

impl Settings {
    /// The settings that give code which the driver for `cpu` can load: PTX, or a linked code object.
    pub fn for_cpu(cpu: &str) -> Self {
        let file_type = if Vendor::of_cpu(cpu) == Vendor::Nvidia { FileType::Assembly } else { FileType::CodeObject };
        Self { cpu: Some(cpu.to_owned()), file_type, ..Self::default() }
    }
}

/// The syntax of an input.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Language {
    /// LLVM IR.
    Llvm,
    /// MLIR.
    Mlir,
}

impl Language {
    /// The language that a source's name ends in, or else the one that its first word belongs to.
    pub fn of(source: Source<'_>) -> Self {
        let code = source.text.trim_start_matches('\u{feff}').trim_start();
        let (first, rest) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        let is_llvm = match first.as_bytes() {
            [b';' | b'@' | b'$', ..] => true,
            [b'%', ..] => rest.trim_start_matches([' ', '=']).starts_with("type"),
            _ => ["define", "declare", "target", "source_filename", "attributes"].contains(&first),
        };
        if source.name.ends_with(".ll") || is_llvm && !source.name.ends_with(".mlir") { Self::Llvm } else { Self::Mlir }
    }
}

/// A verified module, with the target that it is for.
pub struct Unit {
    /// The module.
    pub module: Module,
    /// The target, if the settings or the input name one.
    pub backend: Option<Box<dyn Backend>>,
}

impl Unit {
    /// The target, or an error that asks for one.
    pub fn require_backend(&self) -> Result<&dyn Backend, Error> {
        self.backend
            .as_deref()
            .ok_or_else(|| Error::general("the input names no target; give a processor such as `-mcpu=sm_90`"))
    }
}

/// A compiler for one set of settings. It can be used many times, and from several threads.
pub struct Compiler {
    settings: Settings,
    registry: Registry,
    threads: Option<ThreadPool>,
    /// The embedder's passes.
    first_passes: Vec<Pass>,
}

impl Compiler {
    /// A compiler that knows stepwell's own dialects.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        static OWN: LazyLock<Result<Registry>> =
            LazyLock::new(|| Registry::default().with(&[stepwell_dialects::DIALECTS, targets::DIALECTS].concat()));
        let threads = (settings.threads > 1).then(|| ThreadPoolBuilder::new().num_threads(settings.threads).build());
        Ok(Self {
            settings,
            first_passes: Vec::new(),
            registry: OWN.clone().map_err(Error::general)?,
            threads: threads.transpose().map_err(Error::general)?,
        })
    }

    /// This compiler, knowing these dialects too.
    pub fn with_dialects(self, dialects: &[&'static Dialect]) -> Result<Self, Error> {
        Ok(Self { registry: self.registry.with(dialects).map_err(Error::general)?, ..self })
    }

    /// This compiler, running these passes before its own.
    pub fn with_passes(mut self, passes: &[Pass]) -> Self {
        self.first_passes.extend(passes);
        self
    }

    /// Its settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The dialects that it knows.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Every pass that a pipeline can name.
    pub fn passes() -> Vec<Pass> {
        [stepwell_convert::PASSES, stepwell_passes::PASSES]
            .iter()
            .chain(targets::PASSES)
            .copied()
            .flatten()
            .copied()
            .collect()
    }

    /// Compiles LLVM IR or MLIR text.
    pub fn compile(&self, source: Source<'_>) -> Result<Output, Error> {
        self.finish(self.read(source, None)?, source)
    }

    /// Compiles what was built in Rust.
    pub fn compile_program(&self, program: Program) -> Result<Output, Error> {
        let (module, fault) = program.into_parts();
        let (cx, source) = (module.cx.clone(), Source { name: "<program>", text: "" });
        let unit = fault.map_or_else(|| stepwell_ir::verify(&module), Err).and_then(|()| self.adopt(module));
        self.finish(unit.map_err(|error| Error::new(&error, &cx, source))?, source)
    }

    fn finish(&self, mut unit: Unit, source: Source<'_>) -> Result<Output, Error> {
        let steps = self.pipeline(&unit)?;
        let outcome = self.pass_manager(unit.backend.as_deref(), None).run(&mut unit.module, &steps);
        outcome.map_err(|error| Error::new(&error, &unit.module.cx, source))?;
        self.emit(&unit, source)
    }

    /// The text in the bytes of an input.
    pub fn decode<'a>(&self, name: &'a str, bytes: &'a [u8]) -> Result<Source<'a>, Error> {
        let refuse = |text: &str, message: &str| {
            Error::new(
                &Diagnostic::new(Loc::at(text.len()), message),
                &Context::new(&self.registry),
                Source { name, text },
            )
        };
        match str::from_utf8(bytes) {
            _ if bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b") => {
                Err(refuse("", "this is LLVM bitcode; turn it into text with `llvm-dis`"))
            }
            _ if bytes.starts_with(b"ML\xefR") => {
                Err(refuse("", "this is MLIR bytecode; turn it into text with `mlir-opt`"))
            }
            Ok(text) => Ok(Source { name, text }),
            Err(_) => Err(refuse(
                bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()),
                "the input is not UTF-8 text from here on",
            )),
        }
    }

    /// Reads and verifies LLVM IR or MLIR text.
    pub fn read(&self, source: Source<'_>, timings: Option<&Timings>) -> Result<Unit, Error> {
        let cx = Context::new(&self.registry);
        let read = || {
            limits::check_source(source.text)?;
            // The first comment would take all the rest.
            if !source.text.contains('\n')
                && let Some(end) = source.text.trim_end().find('\r')
            {
                return Err(Diagnostic::new(Loc::at(end), "lines end in CR alone; save the file with LF or CRLF"));
            }
            let unit = Timings::measure(timings, "read", || match Language::of(source) {
                Language::Llvm => self.read_llvm(&cx, source.text),
                Language::Mlir => self.adopt(stepwell_ir::text::parse(&cx, source.text)?),
            })?;
            Timings::measure(timings, "verify", || stepwell_ir::verify(&unit.module)).map(|()| unit)
        };
        read().map_err(|error| Error::new(&error, &cx, source))
    }

    fn select(&self, hints: Hints<'_>) -> Result<Option<Box<dyn Backend>>> {
        targets::select(&self.settings, hints).map_err(|message| Diagnostic::new(Loc::UNKNOWN, message))
    }

    fn read_llvm(&self, cx: &Context, text: &str) -> Result<Unit> {
        let outline = Outline::scan(text)?;
        let cpu = self.settings.cpu.as_deref().or_else(|| outline.target_cpu());
        let backend = self.select(Hints { cpu, triple: outline.triple, data_layout: outline.data_layout })?;
        let target = backend.as_deref();
        let sm = target.and_then(|target| {
            target.name().strip_prefix("sm_")?.trim_end_matches(char::is_alphabetic).parse::<u32>().ok()
        });
        let settings = stepwell_import::Settings {
            triple: target.map(Target::triple).or(outline.triple).unwrap_or(""),
            data_layout: target.map(Target::data_layout).or(outline.data_layout).unwrap_or(""),
            cuda_arch: 10 * sm.unwrap_or(0),
        };
        Ok(Unit { module: outline.import(cx, settings)?, backend })
    }

    /// Finds the target of a module, and gives the module that target's triple and layout.
    fn adopt(&self, mut module: Module) -> Result<Unit> {
        let (cx, attrs) = (&module.cx, &mut module.attrs);
        let backend = self.select(Hints {
            cpu: None,
            triple: attrs.str(cx, DataLayout::TRIPLE_KEY),
            data_layout: attrs.str(cx, DataLayout::KEY),
        })?;
        if let Some(target) = &backend {
            attrs.set(cx, DataLayout::KEY, cx.string_attr(target.data_layout()));
            attrs.set(cx, DataLayout::TRIPLE_KEY, cx.string_attr(target.triple()));
        }
        Ok(Unit { module, backend })
    }

    /// The passes that take MLIR input and calls of vendors' libraries to the portable ops. A pipeline starts with them.
    pub fn conversions() -> Vec<Step> {
        let is_conversion = |pass: &&Pass| pass.name != stepwell_convert::EXPAND_MATH.name;
        stepwell_convert::PASSES.iter().filter(is_conversion).map(|&pass| pass.into()).collect()
    }

    /// The passes that take a unit to machine ops.
    pub fn pipeline(&self, unit: &Unit) -> Result<Vec<Step>, Error> {
        let own = unit.require_backend()?.pipeline(self.settings.options.opt_level);
        Ok(self.first_passes.iter().chain(stepwell_convert::PASSES).copied().chain(own).map(Step::from).collect())
    }

    /// A pass manager with this compiler's settings and threads.
    pub fn pass_manager<'a>(
        &'a self,
        backend: Option<&'a dyn Backend>,
        timings: Option<&'a Timings>,
    ) -> PassManager<'a> {
        let env = Env { target: backend.map(|backend| backend as &dyn Target), options: &self.settings.options };
        PassManager { env, threads: self.threads.as_ref(), timings }
    }

    /// Writes out a unit that has been through its pipeline.
    pub fn emit(&self, unit: &Unit, source: Source<'_>) -> Result<Output, Error> {
        unit.require_backend()?
            .emit(&unit.module, self.settings.file_type)
            .map_err(|error| Error::new(&error, &unit.module.cx, source))
    }
}
