"""Figure 1: du = |Du| ∘ dW from u = |x|, beside its exact solution max(|x| + W(t), max of W so far)."""

import numpy as np
from common import brownian_paths, mean_and_error, output_folder, panels, save

import stochseg as ss


def solve(path: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, the computed solution and the exact one, as far as the border has no influence."""
    x = np.arange(-round(8 / spacing), round(8 / spacing) + 1) * spacing
    (computed,) = ss.evolve(np.abs(x)[None], 1, brownian=path, spacing=spacing, redistance=False)
    inner = np.abs(x) <= 3
    return x[inner], computed[inner], np.maximum(np.abs(x[inner]) + path[-1], path.max())


def main() -> None:
    folder = output_folder(__doc__)
    figure, (shapes, errors) = panels(2)
    swings = np.array([0, 1, -1, 0.5])
    for end, label in enumerate(["rise to 1", "then fall to -1", "then rise to 0.5"], start=2):
        x, computed, exact = solve(swings[:end], 0.05)
        shapes.plot(x, computed, linewidth=3, alpha=0.7, label=label)
        shapes.plot(x, exact, "k:", linewidth=1)
    shapes.plot(x, np.abs(x), color="grey", label="start")
    shapes.set(xlabel="x", ylabel="u", ylim=(0, 5), title="Three swings of W (dotted: exact)")
    shapes.legend(loc="upper center")

    spacings = [0.2, 0.1, 0.05, 0.025, 0.0125]
    for steps in (100, 1000):
        paths = brownian_paths(np.random.default_rng(0), 10, 1, steps)
        worst = [[np.abs(np.subtract(*solve(path, dx)[1:])).max() for dx in spacings] for path in paths]
        mean, error = mean_and_error(np.array(worst))
        errors.errorbar(spacings, mean, error, marker="o", label=f"{steps} steps")
        order = np.polyfit(np.log(spacings), np.log(mean), 1)[0]
        print(f"{steps} steps: largest error {mean.round(3)} at dx {spacings}, order {order:.2f}")
    errors.set(xscale="log", yscale="log", xlabel="Δx", ylabel="largest error", title="Brownian paths")
    errors.set_xticks(spacings, map(str, spacings))
    errors.set_xticks([], minor=True)
    errors.legend()
    save(figure, folder, "exact-solution")


if __name__ == "__main__":
    main()
