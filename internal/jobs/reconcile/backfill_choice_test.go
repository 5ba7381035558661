package reconcile

import "testing"

func TestWhatABackfillChooses(t *testing.T) {
	there, missing, unclear := sighting{presence: present}, sighting{presence: absent}, sighting{presence: doubtful}
	for name, c := range map[string]struct {
		facts choiceFacts
		want  choice
	}{
		"delivered before":                 {choiceFacts{isTaken: true, isDue: true, sighting: missing}, isKnown},
		"not there":                        {choiceFacts{isDue: true, sighting: missing}, toSend},
		"no way to look":                   {choiceFacts{isDue: true}, toSend},
		"there":                            {choiceFacts{isDue: true, sighting: there}, toAdopt},
		"something like it is there":       {choiceFacts{isDue: true, sighting: unclear, unseen: sendUnseen}, toLeave},
		"a dead letter":                    {choiceFacts{isDue: true, sighting: sighting{problem: "no such item"}}, toLeave},
		"not due":                          {choiceFacts{sighting: missing}, toAwait},
		"not due, and there":               {choiceFacts{sighting: there}, toAdopt},
		"not due, and perhaps there":       {choiceFacts{sighting: unclear}, toLeave},
		"not due, and cannot be looked up": {choiceFacts{sighting: sighting{problem: "no such item"}}, toLeave},
		"adopted, under a new parent":      {choiceFacts{isTaken: true, isAdopted: true, parent: parentIsNew}, toLeave},
		"delivered, under a new parent":    {choiceFacts{isTaken: true, parent: parentIsNew}, isKnown},
		"not due, with no parent":          {choiceFacts{parent: parentMissing}, toIgnore},
		"parent unwanted":                  {choiceFacts{isDue: true, parent: parentUnwanted}, toIgnore},
		"parent missing":                   {choiceFacts{isDue: true, parent: parentMissing, unseen: sendUnseen}, toLeave},
		"unseen, under our parent":         {choiceFacts{isDue: true, parent: parentIsOwn, unseen: adoptUnseen}, toSend},
		"unseen, under a keyed-in parent":  {choiceFacts{isDue: true, parent: parentIsKeyed}, toLeave},
		"unseen, to be sent":               {choiceFacts{isDue: true, parent: parentIsKeyed, unseen: sendUnseen}, toSend},
		"unseen, to be adopted":            {choiceFacts{isDue: true, parent: parentIsKeyed, unseen: adoptUnseen}, toAdopt},
		"unseen, and newer than the route": {choiceFacts{isDue: true, parent: parentIsKeyed, sendsEvenIfUnseen: true}, toSend},
		"absent, under a keyed-in parent":  {choiceFacts{isDue: true, parent: parentIsKeyed, sighting: missing, unseen: adoptUnseen}, toSend},
	} {
		if got, reason := choose(c.facts); got != c.want {
			t.Errorf("%s: got choice %d (%s), want %d", name, got, reason, c.want)
		}
	}
}
