"""Every figure on the speed of training and prediction, in one command."""

from benchmarks import model_speed, prediction_scale, same_quality, wojood_sample

if __name__ == "__main__":
    for benchmark in (model_speed, same_quality, wojood_sample, prediction_scale):
        benchmark.main()
