package catalog

import (
	"fmt"
	"strings"
)

// maxProblems is how many reasons one product keeps. A wrong column would otherwise give one for each of 2,048 variants.
const maxProblems = 200

// refuse records a reason not to apply the product, beside any that it has already.
func (p *product) refuse(format string, args ...any) {
	p.addProblems(strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " "))
}

// refuseCell records the fault of one cell of a table, unless that cell has been refused already.
func (p *product) refuseCell(row int, heading string, fault error) {
	cell := fmt.Sprintf("row %d, %s: ", row, heading)
	if !strings.Contains("\n"+p.Problem, "\n"+cell) {
		p.refuse("%s%v", cell, fault)
	}
}

// refuseEach records each line of faults as a reason, after a prefix that says where it is.
func (p *product) refuseEach(prefix string, faults error) {
	p.addProblems(prefix + strings.ReplaceAll(faults.Error(), "\n", "\n"+prefix))
}

// addProblems records each line of text as a reason, unless the product has that reason or too many.
func (p *product) addProblems(text string) {
	for problem := range strings.SplitSeq(text, "\n") {
		switch count := strings.Count(p.Problem, "\n") + 1; {
		case problem == "" || count > maxProblems || strings.Contains("\n"+p.Problem+"\n", "\n"+problem+"\n"):
		case p.Problem == "":
			p.Problem = problem
		case count == maxProblems:
			p.Problem += "\nthere are more faults; mend these, and run the file again to see them"
		default:
			p.Problem += "\n" + problem
		}
	}
}

// checkMetafieldCells adds the faults of its metafields to a product that is refused already. They are not found with
// those of other cells, since the shop must first give each metafield's type.
func (j *job) checkMetafieldCells(p *product) {
	check := func(owner string, all []metafield) {
		for _, m := range all {
			if defined := j.Lookups.Types[definitionKey(owner, m)]; defined != "" && !strings.HasSuffix(defined, entryType) {
				j.resolveMetafields(p, owner, []metafield{m}, nil)
			}
		}
	}
	check(ofProducts, p.Metafields)
	for _, v := range p.Variants {
		check(ofVariants, v.Metafields)
	}
}
