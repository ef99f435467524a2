"""JAX: each sweep of many.py as one vmapped scan in float64, with the equations written by hand and no checks."""

import os

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"

from pathlib import Path

import jax
import jax.numpy as jnp
import many
import numpy as np
import workloads as W

jax.config.update("jax_enable_x64", True)


def motor_pid(kp):
    dt, ki, kd, goal, count = 1e-3, 150.0, 1.0, np.pi / 2, np.radians(0.02)
    decay = np.exp(-20 * dt)  # of the motor 40 / (s (s + 20)), sampled exactly
    coast = (1 - decay) / 20
    smoothing = -np.expm1(-2 * np.pi * 100 * dt)
    tracking = jnp.maximum(jnp.maximum(np.sqrt(kd / ki), kp / ki / 4), 3 * dt)

    def tick(state, k):
        angle, speed, integral, last_seen, rate, wanted_before, applied, peak, unsettled, _ = state
        seen = count * jnp.round(angle / count)
        error = jnp.where(k >= 100, goal, 0.0) - seen
        rate += smoothing * ((seen - last_seen) / dt - rate)
        wanted = kp * error + integral - kd * rate
        integral += ki * dt * error + dt / tracking * (applied - wanted_before)
        volts = applied + jnp.where(k >= 1200, -2.0, 0.0)
        unsettled = jnp.where((k >= 100) & (k < 1200) & (abs(angle - goal) > 0.02 * goal), k - 99, unsettled)
        motor = angle + coast * speed + 2 * (dt - coast) * volts, decay * speed + 40 * coast * volts
        metrics = jnp.maximum(peak, abs(angle)), unsettled, angle
        return (*motor, integral, seen, rate, wanted, jnp.clip(wanted, -12, 12), *metrics), None

    *_, peak, unsettled, held = jax.lax.scan(tick, (0.0,) * 10, jnp.arange(2000.0))[0]
    return {"peak_angle": peak, "settling": jnp.where(unsettled < 1100, unsettled * dt, jnp.nan), "held": held}


def bank(noise):
    models, gains = jnp.array(W.AS), jnp.array(W.KS)
    filters = jax.vmap(lambda a, x, p, y, u: W.kf_step(a, x, p, y, u, jnp), (0, 0, 0, None, None))

    def tick(state, given):
        k, noise = given
        x, estimates, covariances, likelihoods, squares = state
        weights = W.softmax(likelihoods, jnp)
        u = W.G[:, 0] * jnp.sin(W.OMEGA * W.DT * k) - weights @ (gains @ (weights @ estimates))
        filtered = filters(models, estimates, covariances, W.C @ x + noise, u)
        return (W.A @ x + W.B @ u, *filtered, squares + x @ x), None

    first = W.X0, np.zeros((3, W.NX)), np.array([np.eye(W.NX)] * 3), np.zeros(3), 0.0
    return {"rms": jnp.sqrt(jax.lax.scan(tick, first, (jnp.arange(500), noise))[0][-1] / 500 / W.NX)}


def seeded_bank(seed):
    return bank(many.NOISE * jax.random.normal(jax.random.key(seed), (500, W.NY)))


def pendulum(payload):
    dt = 0.002
    inertia = 10 * 1.5**2 + payload * (1.5**2 + 0.5**2)
    along, across = 9.81 * (10 + payload) * 1.5, 9.81 * payload * 0.5

    def tick(state, k):
        q, v, peak, squares = state
        torque = 600 * (0.3 * jnp.sin(np.pi * dt * k) - q) - 100 * v

        def acceleration(q):
            return (torque + along * jnp.sin(q) + across * jnp.cos(q)) / inertia

        a1 = acceleration(q)  # the four stages of Runge-Kutta
        a2 = acceleration(q + dt / 2 * v)
        a3 = acceleration(q + dt / 2 * (v + dt / 2 * a1))
        a4 = acceleration(q + dt * (v + dt / 2 * a2))
        after = q + dt * (v + dt / 6 * (a1 + a2 + a3)), v + dt / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        return (*after, jnp.maximum(peak, abs(q)), squares + q * q), None

    *_, peak, squares = jax.lax.scan(tick, (0.0,) * 4, jnp.arange(3000.0))[0]
    return {"peak": peak, "rms": jnp.sqrt(squares / 3000)}


def build(workload):
    run, cases = {
        "motor_pid": (jax.vmap(motor_pid), many.GAINS),
        # In batches whose noise stays in the processor's cache, which is quicker than one vmap over all.
        "bank": (lambda seeds: jax.lax.map(seeded_bank, seeds, batch_size=250), np.arange(many.SEEDS)),
        "pendulum": (jax.vmap(pendulum), many.PAYLOADS),
    }[workload]
    sweep, cases = jax.jit(run), jnp.asarray(cases)
    return lambda: jax.block_until_ready(sweep(cases))


def more(workload, file):
    """JAX draws other noise than blockrun, so it also runs the bank on the noise of some of blockrun's seeds."""
    if workload != "bank":
        return {}
    noise = jnp.asarray(np.load(Path(file).with_name("blockrun.npz"))["noise"])
    return {"same noise": jax.vmap(bank)(noise)["rms"]}


if __name__ == "__main__":
    many.main(build, more)
