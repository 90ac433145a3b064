use synth::{Engine, Patch};

/// The loudest sample of the next tenth of a second.
fn peak(engine: &mut Engine) -> f32 {
    let mut block = [0.0; 480];
    let mut loudest = 0.0f32;
    for _ in 0..10 {
        engine.render(&mut block);
        loudest = block.iter().fold(loudest, |most, sample| most.max(sample.abs()));
    }
    loudest
}

#[test]
fn a_note_sounds_until_it_is_released() {
    let (mut controller, mut engine) = synth::new(Patch::from_harmonics(&[1.0]));
    controller.note_on(69, 0.5).unwrap();
    assert!((peak(&mut engine) - 0.5).abs() < 0.01);
    controller.note_off(69).unwrap();
    peak(&mut engine);
    assert_eq!(peak(&mut engine), 0.0);
}

#[test]
fn a_new_patch_changes_a_held_note() {
    let (mut controller, mut engine) = synth::new(Patch::from_harmonics(&[1.0]));
    controller.note_on(69, 1.0).unwrap();
    controller.load(Patch::from_harmonics(&[0.25])).unwrap();
    assert!((peak(&mut engine) - 0.25).abs() < 0.01);
}

#[test]
fn more_notes_than_voices_are_clipped() {
    let (mut controller, mut engine) = synth::new(Patch::from_harmonics(&[1.0]));
    (40..70).for_each(|note| controller.note_on(note, 1.0).unwrap());
    assert_eq!(peak(&mut engine), 1.0);
}
