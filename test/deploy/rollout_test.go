package deploy

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// With parallel pods, the controller's own rolling update takes a second pod down while one is not ready.
func TestOnlyEvictionsWithinTheBudgetRestartPods(t *testing.T) {
	var strategy string
	var maxUnavailable int
	for document := range strings.SplitSeq(read("kubernetes.yaml"), "\n---\n") {
		var object struct {
			Kind string
			Spec struct {
				UpdateStrategy struct{ Type string } `yaml:"updateStrategy"`
				MaxUnavailable int                   `yaml:"maxUnavailable"`
			}
		}
		must(0, yaml.Unmarshal([]byte(document), &object))
		switch object.Kind {
		case "StatefulSet":
			strategy = object.Spec.UpdateStrategy.Type
		case "PodDisruptionBudget":
			maxUnavailable = object.Spec.MaxUnavailable
		}
	}
	if strategy != "OnDelete" || maxUnavailable != 1 {
		t.Errorf("the update strategy is %q, and the budget allows %d pods to be away", strategy, maxUnavailable)
	}
}
