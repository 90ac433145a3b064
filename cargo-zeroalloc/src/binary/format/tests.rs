//! Reads real executables of other systems, which are linked from the sources in `tests/fixtures/linked`.

use crate::binary::{DebugFrame, Image, Images};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/linked").join(name)
}

fn image(path: &Path) -> Rc<Image> {
    Images::default().image(path)
}

fn extent(image: &Image, function: &str) -> Range<u64> {
    let mut extents = image.symbols().extents();
    extents.find(|extent| image.symbols().names_at(extent.start) == [function]).expect(function)
}

/// Whether some address of the function has these functions and lines, innermost first.
fn has_frames(image: &Image, function: &str, file: &str, expected: &[(&str, u32)]) -> bool {
    let is_expected = |(frame, &(function, line)): (&DebugFrame, &(&str, u32))| {
        let path = frame.file.as_ref().map(|path| path.replace('\\', "/"));
        (frame.function.as_deref(), path.as_deref(), frame.line) == (Some(function), Some(file), Some(line))
    };
    let mut frames = extent(image, function).map(|address| image.frames_at(address));
    frames.any(|frames| frames.len() == expected.len() && frames.iter().zip(expected).all(is_expected))
}

#[test]
fn a_mach_o_function_lasts_until_the_next() {
    let image = image(&sample("apple"));
    // An `eor` and a `b`, of four bytes each.
    let jump = extent(&image, "sample::jump");
    assert_eq!(jump.end - jump.start, 8);
    assert_eq!(image.symbols().functions_named("jump"), [jump]);
    assert_eq!(image.symbols().extents().count(), 3);
    assert_eq!(image.symbols().names_at(extent(&image, "start").end), [""; 0]);
}

#[test]
fn a_mach_o_files_lines_are_in_its_bundle() {
    let image = image(&sample("apple"));
    let frames = [("<sample::Grid as sample::Log>::log", 16), ("sample::inner", 22)];
    assert!(has_frames(&image, "sample::inner", "/sample/sample.rs", &frames));
    assert_eq!(image.debug_file(), Some(&*sample("apple.dSYM/Contents/Resources/DWARF/apple")));
    assert!(image.source_files().iter().any(|file| file.ends_with("sample.rs")));
}

#[test]
fn a_pdb_file_has_private_and_inlined_functions() {
    let image = image(&sample("msvc.exe"));
    let frames = [("sample::impl$0::log", 16), ("sample::inner", 22)];
    assert!(has_frames(&image, "sample::inner", "/sample/sample.rs", &frames));
    assert!(image.symbols().has_function("jump") && !image.symbols().has_function("log"));
    assert_eq!(image.debug_file(), Some(&*sample("msvc.pdb")));
    assert!(image.source_files().contains("/sample/sample.rs"));
}

#[test]
fn a_tail_call_is_found_in_a_windows_executable_that_no_proof_may_read() {
    let image = image(&sample("msvc.exe"));
    let inner = Some(extent(&image, "sample::inner").start);
    let lost = extent(&image, "start").flat_map(|after_call| image.tail_calls_between(after_call, inner));
    let names = Vec::from_iter(lost.flat_map(|jump| image.symbols().names_at(jump.address)));
    assert_eq!(names, ["sample::jump"]);
    assert!(image.executable().is_err());
}

#[test]
fn mingws_addresses_are_relative_to_the_base() {
    let image = image(&sample("gnu.exe"));
    // The code starts on the page after the headers.
    assert_eq!(extent(&image, "inner").start, 0x1000);
    assert!(has_frames(&image, "inner", "/sample/sample.c", &[("inner", 2)]));
}

#[test]
fn debug_information_from_another_link_is_not_used() {
    for (executable, debug_file) in
        [("msvc.exe", "msvc.pdb"), ("apple", "apple.dSYM/Contents/Resources/DWARF/apple")]
    {
        let (folder, mut bytes) = (tempfile::tempdir().unwrap(), std::fs::read(sample(executable)).unwrap());
        let file = object::File::parse(&*bytes).unwrap();
        let guid = object::Object::pdb_info(&file).unwrap().map(|wanted| wanted.guid());
        let id = guid.or(object::Object::mach_uuid(&file).unwrap()).unwrap();
        let at = bytes.windows(id.len()).position(|window| window == id).unwrap();
        bytes[at] ^= 1;
        let write = |name, bytes| crate::support::files::write(&folder.path().join(name), bytes).unwrap();
        write(executable, bytes);
        write(debug_file, std::fs::read(sample(debug_file)).unwrap());

        let other = image(&folder.path().join(executable));
        let mut frames =
            extent(&image(&sample(executable)), "sample::inner").flat_map(|at| other.frames_at(at));
        assert!(other.debug_file().is_none() && frames.all(|frame| frame.line.is_none()), "{executable}");
    }
}
