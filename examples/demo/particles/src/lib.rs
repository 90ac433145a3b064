//! Particles that fall and bounce, stepped once per frame.

const GRAVITY: f32 = -9.81;
const RESTITUTION: f32 = 0.8;

#[derive(Clone, Copy, Default)]
pub struct Particle {
    pub height: f32,
    pub velocity: f32,
}

pub struct World {
    particles: Vec<Particle>,
    /// Scratch space for [`World::bounced`], which keeps its capacity between frames.
    bounced: Vec<usize>,
    energy_log: Vec<f32>,
}

impl World {
    pub fn new(count: usize) -> Self {
        let particles =
            (0..count).map(|index| Particle { height: 1.0 + index as f32 / 100.0, velocity: 0.0 });
        Self { particles: particles.collect(), bounced: Vec::new(), energy_log: Vec::new() }
    }

    /// The particles that are rising. Only the first call takes memory.
    pub fn bounced(&mut self) -> &[usize] {
        self.bounced.clear();
        self.bounced.reserve(self.particles.len());
        let rising = self.particles.iter().enumerate().filter(|(_, particle)| particle.velocity > 0.0);
        self.bounced.extend(rising.map(|(index, _)| index));
        &self.bounced
    }

    /// Looks harmless, and grows without bound.
    pub fn log_energy(&mut self) {
        let energy = self.particles.iter().map(energy).sum();
        self.energy_log.push(energy);
    }
}

pub fn step(world: &mut World, seconds: f32) {
    for particle in &mut world.particles {
        particle.velocity += GRAVITY * seconds;
        particle.height += particle.velocity * seconds;
        if particle.height < 0.0 {
            *particle = Particle { height: -particle.height, velocity: -particle.velocity * RESTITUTION };
        }
    }
}

fn energy(particle: &Particle) -> f32 {
    particle.velocity * particle.velocity / 2.0 - GRAVITY * particle.height
}
