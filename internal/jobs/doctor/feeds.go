package doctor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/jobs/feed"
)

// clockSkew is how far ahead a file may be dated without remark.
const clockSkew = 5 * time.Minute

// feeds returns the feeds to the shop, by name.
func (exam *targetExam) feeds() map[string]*config.Feed {
	feeds := maps.Clone(exam.Config.Feeds)
	maps.DeleteFunc(feeds, func(_ string, f *config.Feed) bool { return f.To != exam.name })
	return feeds
}

// checkFolders looks into the folder of each of the shop's feeds. A REST source has the checks of its own target.
func (exam *targetExam) checkFolders() {
	feeds := exam.feeds()
	for _, name := range slices.Sorted(maps.Keys(feeds)) {
		if feeds[name].Folder != "" {
			exam.checkFolder("feeds."+name, feeds[name])
		}
	}
}

func (exam *targetExam) checkFolder(section string, f *config.Feed) {
	const check = "feed"
	switch newest, err := feed.NewestFile(f); {
	case err != nil:
		exam.fail(check, fmt.Sprintf("%s cannot read its folder: %v", section, err), "make the folder, or mend "+section+".folder")
	case newest == nil:
		exam.warn(check, fmt.Sprintf("%s finds no file in %s", section, f.Folder), "if its files are there, mend "+section+".files")
	case time.Until(newest.ModTime()) > clockSkew:
		exam.warn(check, fmt.Sprintf("%s would take %q, which is dated in the future and so hides newer files", section, newest.Name()),
			"remove that file, and check the clock of the machine that saved it")
	default:
		exam.pass(check, fmt.Sprintf("%s would take %q, saved at %s", section, newest.Name(), newest.ModTime().UTC().Format(time.RFC3339)))
	}
}
