<?xml version="1.0" encoding="utf-8"?>
<nta>
	<declaration>// Several tracks meet at a bridge that carries one train at a time.
// A train announces itself. If the bridge is promised to another, the gate
// halts it before it is too close to brake, and later waves it on.

const int N = 4;          // trains
const int BRAKING = 8;    // a train can be halted for this long after it announces itself
const int ARRIVAL = 15;   // and reaches the bridge by then
const int RESTART = 6;    // the least time from a standstill to the bridge
const int CROSSING = 4;   // the most time on the bridge

typedef int[0, N - 1] train_t;

chan announce[train_t], halt[train_t], clear[train_t];
urgent chan proceed[train_t];
</declaration>
	<template>
		<name>Train</name>
		<parameter>const train_t id</parameter>
		<declaration>clock x;       // since its last signal
clock waited;  // since it announced itself
</declaration>
		<location id="id0" x="0" y="0">
			<name x="-30" y="-34">Away</name>
		</location>
		<location id="id1" x="300" y="0">
			<name x="270" y="-34">Near</name>
			<label kind="invariant" x="270" y="-51">x &lt;= ARRIVAL</label>
		</location>
		<location id="id2" x="600" y="0">
			<name x="570" y="-34">Halted</name>
		</location>
		<location id="id3" x="600" y="200">
			<name x="570" y="217">Starting</name>
			<label kind="invariant" x="570" y="234">x &lt;= 2 * RESTART</label>
		</location>
		<location id="id4" x="300" y="200">
			<name x="270" y="217">OnBridge</name>
			<label kind="invariant" x="270" y="234">x &lt;= CROSSING</label>
		</location>
		<init ref="id0"/>
		<transition>
			<source ref="id0"/>
			<target ref="id1"/>
			<label kind="synchronisation" x="90" y="-42">announce[id]!</label>
			<label kind="assignment" x="90" y="-25">x = 0, waited = 0</label>
		</transition>
		<transition>
			<source ref="id1"/>
			<target ref="id2"/>
			<label kind="guard" x="400" y="-42">x &lt;= BRAKING</label>
			<label kind="synchronisation" x="400" y="-25">halt[id]?</label>
		</transition>
		<transition>
			<source ref="id1"/>
			<target ref="id4"/>
			<label kind="guard" x="310" y="85">x &gt; BRAKING</label>
			<label kind="assignment" x="310" y="102">x = 0</label>
		</transition>
		<transition>
			<source ref="id2"/>
			<target ref="id3"/>
			<label kind="synchronisation" x="610" y="85">proceed[id]?</label>
			<label kind="assignment" x="610" y="102">x = 0</label>
		</transition>
		<transition>
			<source ref="id3"/>
			<target ref="id4"/>
			<label kind="guard" x="410" y="160">x &gt;= RESTART</label>
			<label kind="assignment" x="410" y="177">x = 0</label>
		</transition>
		<transition>
			<source ref="id4"/>
			<target ref="id0"/>
			<label kind="guard" x="90" y="160">x &gt;= 2</label>
			<label kind="synchronisation" x="90" y="177">clear[id]!</label>
			<nail x="0" y="200"/>
		</transition>
	</template>
	<template>
		<name>Gate</name>
		<declaration>// The trains that have announced themselves, oldest first.
train_t queue[N];
int[0, N] length;

void push(train_t train) {
    queue[length++] = train;
}

void pop() {
    length--;
    for (i : train_t)
        queue[i] = i &lt; length ? queue[i + 1] : 0;
}
</declaration>
		<location id="id5" x="0" y="0">
			<name x="-30" y="-34">Open</name>
		</location>
		<location id="id6" x="300" y="0">
			<name x="270" y="-34">Promised</name>
		</location>
		<location id="id7" x="600" y="0">
			<name x="570" y="-34">Halting</name>
			<committed/>
		</location>
		<init ref="id5"/>
		<transition>
			<source ref="id5"/>
			<target ref="id6"/>
			<label kind="select" x="95" y="-160">train : train_t</label>
			<label kind="guard" x="95" y="-143">length == 0</label>
			<label kind="synchronisation" x="95" y="-126">announce[train]?</label>
			<label kind="assignment" x="95" y="-109">push(train)</label>
			<nail x="70" y="-85"/>
			<nail x="230" y="-85"/>
		</transition>
		<transition>
			<source ref="id5"/>
			<target ref="id6"/>
			<label kind="guard" x="90" y="-38">length &gt; 0</label>
			<label kind="synchronisation" x="90" y="-21">proceed[queue[0]]!</label>
		</transition>
		<transition>
			<source ref="id6"/>
			<target ref="id5"/>
			<label kind="synchronisation" x="95" y="92">clear[queue[0]]?</label>
			<label kind="assignment" x="95" y="109">pop()</label>
			<nail x="230" y="85"/>
			<nail x="70" y="85"/>
		</transition>
		<transition>
			<source ref="id6"/>
			<target ref="id7"/>
			<label kind="select" x="395" y="-143">train : train_t</label>
			<label kind="synchronisation" x="395" y="-126">announce[train]?</label>
			<label kind="assignment" x="395" y="-109">push(train)</label>
			<nail x="370" y="-85"/>
			<nail x="530" y="-85"/>
		</transition>
		<transition>
			<source ref="id7"/>
			<target ref="id6"/>
			<label kind="synchronisation" x="370" y="92">halt[queue[length - 1]]!</label>
			<nail x="530" y="85"/>
			<nail x="370" y="85"/>
		</transition>
	</template>
	<system>system Train, Gate;</system>
	<queries>
		<query>
			<formula>A[] forall (i : train_t) forall (j : train_t) Train(i).OnBridge &amp;&amp; Train(j).OnBridge imply i == j</formula>
			<comment>No two trains are on the bridge together.</comment>
		</query>
		<query>
			<formula>A[] not deadlock</formula>
			<comment>Something can always happen.</comment>
		</query>
		<query>
			<formula>E&lt;&gt; Train(1).OnBridge &amp;&amp; Train(0).Halted</formula>
			<comment>One train can cross while another waits. The answer shows how.</comment>
		</query>
		<query>
			<formula>forall (i : train_t) Train(i).Near --&gt; Train(i).OnBridge</formula>
			<comment>Every train that comes gets across.</comment>
		</query>
		<query>
			<formula>sup{Train(0).Starting}: Train(0).waited</formula>
			<comment>How long a halted train may take to reach the bridge.</comment>
		</query>
	</queries>
</nta>
